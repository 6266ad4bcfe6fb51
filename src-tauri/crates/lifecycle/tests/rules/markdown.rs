use trueidle_view::markdown::{Span, plain, spans};

#[test]
fn marks_go_and_inline_code_stays_apart() {
    assert_eq!(
        spans("**Done**, but `a*b` [fails](https://example.org)."),
        [
            Span::words("Done, but "),
            Span::code("a*b"),
            Span::words(" fails.")
        ]
    );
}

#[test]
fn each_block_begins_a_line() {
    let reply = "## Result\n\n- one\n  - [x] two\n\n3. a\n4. b\n\n| x | y |\n|---|---|\n| 1 | 2 |\n\n```sh\nmake\nls\n```\nEnd";
    assert_eq!(
        plain(reply),
        "Result\n• one\n• ☑ two\n3. a\n4. b\nx · y\n1 · 2\nmake\nls\nEnd"
    );
}

#[test]
fn html_names_and_a_reply_that_was_cut_stay_text() {
    for text in [
        "<img src=x onerror=alert(1)>",
        "Use Vec<String> & <b>go</b>",
        "See __init__.py, 2 * 3",
        "Run `cargo te",
    ] {
        assert_eq!(plain(text), text);
    }
}
