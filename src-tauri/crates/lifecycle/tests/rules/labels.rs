use crate::scene::*;

#[derive(Clone, Copy, Default)]
struct Open {
    cwd: &'static str,
    branch: Option<&'static str>,
    /// The main checkout of the worktree that it is in.
    main: Option<&'static str>,
    title: Option<&'static str>,
    id: Option<&'static str>,
}

fn at(cwd: &'static str, branch: &'static str) -> Open {
    Open {
        cwd,
        branch: Some(branch).filter(|name| !name.is_empty()),
        ..Open::default()
    }
}

fn labels(sessions: &[Open]) -> Vec<String> {
    let mut life = Lifecycle::default();
    let at = Time::default();
    for (number, open) in sessions.iter().enumerate() {
        let id = open.id.map_or(format!("id{number}"), str::to_owned);
        let checkout = Checkout {
            branch: open.branch.map(Into::into),
            worktree: open.main.map(|_| "spare".into()),
            main_folder: open.main.unwrap_or(open.cwd).into(),
        };
        let named = Event::Session(SessionEvent::ConversationNamed {
            id: id.into(),
            cwd: Some(open.cwd.into()),
        });
        let title = open
            .title
            .map(|title| Event::Session(SessionEvent::Titled(title.into())));
        for event in [
            named,
            Event::Session(SessionEvent::CheckoutFound(Some(checkout))),
        ]
        .into_iter()
        .chain(title)
        {
            life.apply(
                &format!("{number}-1").into(),
                Observation {
                    at,
                    source: Source::Record,
                    event,
                },
                at,
            );
        }
    }
    trueidle_view::snapshot(&life, at)
        .sessions
        .into_iter()
        .map(|session| session.label)
        .collect()
}

#[test]
fn a_project_that_is_open_once_needs_no_more_unless_it_is_a_worktree() {
    let worktree = |cwd, branch, main| Open {
        main: Some(main),
        ..at(cwd, branch)
    };
    let sessions = [
        at("/a/api", "main"),
        worktree("/w/x", "fix", "/a/shop"),
        worktree("/w/y", "", "/a/docs.git"),
    ];
    assert_eq!(labels(&sessions), ["api", "shop · fix", "docs · spare"]);
}

#[test]
fn the_branch_comes_next_and_then_only_what_tells_them_apart() {
    assert_eq!(
        labels(&[at("/a/shop", "main"), at("/b/shop", "fix")]),
        ["shop · main", "shop · fix"]
    );
    assert_eq!(
        labels(&[at("/a/shop", ""), at("/b/Shop", "")]),
        ["shop · a", "Shop · b"]
    );
    let titled = |title| Open {
        title: Some(title),
        ..at("/a/shop", "")
    };
    assert_eq!(
        labels(&["One", "Two", "Two"].map(titled)),
        ["shop · One", "shop · Two · id1", "shop · Two · id2"]
    );
}

#[test]
fn not_even_one_conversation_in_two_processes_or_an_imitation_shares_a_label() {
    let twin = Open {
        id: Some("same"),
        ..at("/a/shop", "")
    };
    let labels = labels(&[twin, twin, at("/a/shop · #1", "")]);
    assert_eq!(labels, ["shop · #1 · #1", "shop · #2", "shop · #1 · #2"]);
}
