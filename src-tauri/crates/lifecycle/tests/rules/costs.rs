use crate::scene::*;

fn call_of(id: &str, input: u64, output: u64) -> ModelCall {
    let tokens = Tokens {
        input,
        output,
        ..Tokens::default()
    };
    ModelCall::new(id, Usage::of_tokens(tokens))
}

fn spent(payer: Payer, call: ModelCall) -> Event {
    Event::Usage(UsageEvent::Spent(Spending {
        calls: vec![call],
        payer,
        conversation: None,
    }))
}

impl Scene {
    fn typed_turn_costing(&mut self, tokens: u64, during: &[Event]) -> &mut Self {
        self.record(&[BUSY, TYPED]);
        let payer = Payer::Prompt { typed_at: self.now };
        let call = call_of(&self.now.to_string(), tokens, 0);
        self.record(&[spent(payer, call)])
            .record(during)
            .record(&[reply("ok"), END])
    }

    fn wake_costing(&mut self, tokens: u64, tasks: &[&str]) -> &mut Self {
        self.wake_turn(tasks[0]);
        let causes = tasks.iter().map(|task| WakeCause::Task((*task).into()));
        let payer = Payer::Wake {
            began_at: self.now,
            causes: causes.collect(),
        };
        self.record(&[spent(payer, call_of(&self.now.to_string(), tokens, 0))])
    }

    fn pass_the_budget(&mut self) -> &mut Self {
        let prompt_at = Costs::of(self.session()).prompt_at();
        self.observe(&[Event::Person(PersonEvent::BudgetPassed { prompt_at })])
    }
}

fn watching(id: &str) -> Event {
    started(with(monitor(id), |facts| {
        facts.command = Some("tail -f log".into())
    }))
}

#[test]
fn nothing_is_known_until_a_call_is_counted() {
    let mut scene = Scene::waiting_on(shell("s"));
    assert_eq!(scene.view().usage.input_tokens, None);
    assert_eq!(scene.row("s").usage.input_tokens, None);
    scene.typed_turn_costing(10, &[]);
    assert_eq!(scene.row("s").usage.input_tokens, Some(0));
    assert_eq!(scene.view().usage.cost_usd, None);
}

#[test]
fn a_call_that_is_told_of_again_adds_only_its_growth_in_output() {
    let mut scene = Scene::waiting_on(subagent("a"));
    for output in [1, 40, 40, 1] {
        scene.record(&[spent(
            Payer::Subagent("a".into()),
            call_of("m", 100, output),
        )]);
    }
    for usage in [scene.view().usage, scene.row("a").usage] {
        assert_eq!(
            (usage.input_tokens, usage.output_tokens),
            (Some(100), Some(40))
        );
    }
}

#[test]
fn the_shares_of_a_wake_add_up() {
    let mut scene = Scene::interactive();
    let monitors = ["a", "b", "c"];
    scene.typed_turn_costing(5, &monitors.map(|id| started(monitor(id))));
    scene.wake_costing(100, &monitors);
    assert_eq!(
        monitors.map(|id| scene.row(id).usage.total_tokens()),
        [34, 33, 33]
    );
    assert_eq!(scene.view().usage.total_tokens(), 105);
}

#[test]
fn a_monitor_that_is_started_again_goes_on_and_a_twin_beside_it_does_not() {
    let mut scene = Scene::interactive();
    scene
        .typed_turn_costing(5, &[watching("first")])
        .wake_costing(100, &["first"]);
    scene.record(&[completed("first"), watching("second"), watching("twin")]);
    scene.wake_costing(20, &["second"]);
    let figures = |id| (scene.row(id).usage.total_tokens(), scene.row(id).wakes);
    assert_eq!([figures("second"), figures("twin")], [(120, 2), (0, 0)]);
}

#[test]
fn a_chain_of_wakeups_has_one_account() {
    let mut scene = Scene::interactive();
    scene
        .typed_turn_costing(5, &[started(wakeup("w0"))])
        .record(&[IDLE]);
    for round in 1..=3 {
        let [task, prompt] = [None, Some(format!("w{}", round - 1))];
        let wakeup_fired = TaskEvent::ScheduleFired {
            task: None,
            prompt: prompt.clone(),
            wakeup: Some(true),
        };
        scene
            .wait(60_000)
            .record(&[BUSY, Event::Task(wakeup_fired), WOKEN]);
        let cause = WakeCause::Schedule {
            task: task.map(TaskId::from),
            prompt,
            wakeup: Some(true),
        };
        let payer = Payer::Wake {
            began_at: scene.now,
            causes: vec![cause],
        };
        let next = format!("w{round}");
        scene.record(&[
            spent(payer, call_of(&next, 100, 0)),
            started(wakeup(&next)),
            END,
            IDLE,
        ]);
    }
    assert_eq!(
        (scene.row("w3").usage.total_tokens(), scene.row("w3").wakes),
        (300, 3)
    );
}

#[test]
fn an_entry_has_what_was_used_since_the_one_before_it() {
    let mut scene = Scene::interactive();
    scene.typed_turn_costing(7, &[]).record(&[IDLE]).wait(5000);
    scene
        .typed_turn_costing(5, &[watching("m")])
        .record(&[BACKGROUND])
        .wait(5000);
    scene
        .record(&[completed("m")])
        .wake_costing(100, &["m"])
        .record(&[IDLE])
        .wait(5000);
    let figures = |entry: &Finished| {
        (
            entry.usage.total_tokens(),
            entry.background_usage.total_tokens(),
            entry.costliest_tasks.len(),
        )
    };
    assert_eq!(
        Vec::from_iter(scene.finished.iter().map(figures)),
        [(7, 0, 0), (105, 100, 1)]
    );
}

#[test]
fn a_long_night_of_wakes_loses_no_token() {
    let mut scene = Scene::interactive();
    scene.typed_turn_costing(5, &[watching("m")]);
    for _ in 0..5000 {
        scene.wake_costing(3, &["m"]);
    }
    let costs = Costs::of(scene.session());
    let charted: u64 = costs
        .tokens_over_time(Some(scene.task("m")))
        .iter()
        .map(|(_, tokens)| tokens)
        .sum();
    assert_eq!(
        (charted, costs.since_the_prompt().total_tokens()),
        (15_000, 15_005)
    );
}

#[test]
fn a_budget_alerts_once_and_keeps_the_rest_silent_until_the_person_types() {
    let mut scene = Scene::interactive();
    scene
        .typed_turn_costing(5, &[watching("m")])
        .record(&[BACKGROUND])
        .wait(5000);
    scene.pass_the_budget().pass_the_budget();
    scene.observe(&[Event::Person(PersonEvent::BudgetEnforced(
        "Stopped it.".into(),
    ))]);
    scene
        .record(&[completed("m")])
        .wake_costing(100, &["m"])
        .record(&[IDLE]);
    let alert = scene.only_alert();
    assert_eq!(
        (alert.kind, alert.text.as_deref()),
        (AlertKind::OverBudget, Some("Stopped it."))
    );

    scene
        .typed_turn_costing(9, &[])
        .record(&[IDLE])
        .tells(Done, SHORT);
    assert_eq!(
        Costs::of(scene.session()).since_the_prompt().total_tokens(),
        9
    );
    assert_eq!(scene.view().over_budget, None);
}

#[test]
fn a_budget_alerts_although_the_engine_that_acted_was_cut_off() {
    let mut scene = Scene::waiting_on(monitor("m"));
    scene.pass_the_budget().tells(AlertKind::OverBudget, 60_000);
}
