//! Replies: whole in the history, and short everywhere else.

use trueidle_view::markdown::{self, Span};
use trueidle_view::text::shorten;

use crate::scene::*;

#[test]
fn a_short_form_is_cut_at_a_word_and_keeps_the_closing_question() {
    let sum = "I rounded each line before the sum.";
    let cases = [
        ("It fits.".to_owned(), "It fits."),
        (
            format!("{sum} The totals now agree."),
            "I rounded each line before the sum. The…",
        ),
        (
            format!("{sum}\n\nShall I push?"),
            "I rounded each line… Shall I push?",
        ),
        (
            format!("{sum} **Shall I push?** Say so."),
            "I rounded each line… **Shall I push?**",
        ),
        (
            format!("Why? {}", sum.repeat(9)),
            "Why? I rounded each line before the…",
        ),
        (
            format!("{sum} See /find?q=1 too."),
            "I rounded each line before the sum. See…",
        ),
        (
            format!("{sum} Shall I push it to the main branch tonight?"),
            "…I push it to the main branch tonight?",
        ),
        (
            format!("{}。要推送吗？", "改".repeat(50)),
            &*format!("{}… 要推送吗？", "改".repeat(33)),
        ),
    ]
    .map(|(text, short)| (text, short.to_owned()));
    for (text, short) in cases {
        assert_eq!(shorten(&text, 40), short);
    }
}

#[test]
fn a_short_form_never_passes_its_limit() {
    let text = "Voilà, c'est fait. Dois-je ouvrir la demande ? Dites-le.";
    for limit in 0..=text.chars().count() {
        assert!(shorten(text, limit).chars().count() <= limit, "{limit}");
    }
}

#[test]
fn a_short_form_of_markdown_keeps_its_code() {
    let spans =
        markdown::spans("I changed `cart.rs` and a great many other files. Shall I run `make`?");
    let expected = [
        Span::words("I changed "),
        Span::code("cart.rs"),
        Span::words("… Shall I run "),
        Span::code("make"),
        Span::words("?"),
    ];
    assert_eq!(markdown::shorten(&spans, 39), expected);
}

#[test]
fn the_history_has_the_whole_reply_and_the_alert_a_short_form() {
    let long = format!(
        "{}\n\nShall I open the pull request?",
        "I rounded each line. ".repeat(900)
    );
    let mut scene = Scene::interactive();
    scene.finished.clear();
    let text = scene
        .record(&[BUSY, TYPED, reply(&long), END, IDLE])
        .only_alert()
        .text
        .unwrap();
    assert!(
        text.chars().count() <= 500 && text.ends_with("… Shall I open the pull request?"),
        "{text}"
    );
    let entry = scene.finished.clone().remove(0);
    assert_eq!(
        (entry.reply.as_ref(), entry.text.as_ref()),
        (Some(&long), Some(&text))
    );
    assert_eq!(entry.words(), markdown::spans(&long));
}

#[test]
fn the_reply_to_the_prompt_survives_later_wakes() {
    let mut scene = Scene::waiting_on(monitor("m"));
    scene.finished.clear();
    scene.wake_turn("m").record(&[BACKGROUND]);
    assert_eq!(scene.view().prompt_reply.as_deref(), Some("ok"));
    scene
        .record(&[completed("m")])
        .wake_turn("m")
        .record(&[IDLE])
        .only_alert();
    scene
        .record(&[BUSY, WOKEN, reply("later"), END, IDLE])
        .only_alert();
    scene.turn(&[]).record(&[IDLE]).only_alert();
    let entries = scene.finished.clone();
    let replies: Vec<_> = entries
        .iter()
        .map(|entry| (entry.prompt_reply.as_deref(), entry.reply.as_deref()))
        .collect();
    assert_eq!(
        replies,
        [
            (Some("ok"), Some("seen")),
            (None, Some("later")),
            (None, Some("ok"))
        ]
    );
}
