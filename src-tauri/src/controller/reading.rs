//! What the page asks for only while the person looks at it.

use trueidle_engine::{
    ActionError, Client, History, Recap, Request, SubagentDetails, TaskDetails, now,
};
use trueidle_lifecycle::{SessionKey, TaskId, TaskRef};
use trueidle_view::usage_report::UsageReport;

use super::{Controller, Desktop};
use crate::page::{Chart, HistoryPage, RecapLines, UsagePage, WhyLines};

impl<D: Desktop, E: Client + 'static> Controller<D, E> {
    /// `None` if the task has just ended, since its row is then on its way out.
    pub async fn details(&self, task: TaskRef) -> anyhow::Result<Option<TaskDetails>> {
        match self.engine.fetch(Request::Details(task)).await {
            Err(ActionError::Gone { .. }) => Ok(None),
            details => Ok(Some(details?)),
        }
    }

    pub async fn recap(&self, session: SessionKey) -> anyhow::Result<Option<RecapLines>> {
        let cwd = self
            .describe(&session, |session| session.cwd.clone())
            .unwrap_or_default();
        let recap: Option<Recap> = self.engine.fetch(Request::Recap(session)).await?;
        Ok(recap.map(|recap| RecapLines::new(&recap, cwd.as_deref())))
    }

    pub async fn why(&self, session: SessionKey) -> Result<WhyLines, ActionError> {
        Ok(WhyLines::new(
            &self.engine.fetch(Request::Why(session)).await?,
        ))
    }

    pub async fn subagent_details(
        &self,
        subagent: TaskRef,
    ) -> anyhow::Result<Option<SubagentDetails>> {
        Ok(self
            .engine
            .fetch(Request::SubagentDetails(subagent))
            .await?)
    }

    pub async fn past_output(&self, task: TaskRef) -> anyhow::Result<Option<String>> {
        Ok(self.engine.fetch(Request::PastOutput(task)).await?)
    }

    pub async fn token_chart(
        &self,
        session: SessionKey,
        task: Option<TaskId>,
    ) -> Result<Chart, ActionError> {
        let request = Request::TokenChart { session, task };
        Ok(Chart::of(&self.engine.fetch(request).await?))
    }

    pub async fn usage(&self) -> Result<UsagePage, ActionError> {
        let report: Box<UsageReport> = self.engine.fetch(Request::Usage { days: None }).await?;
        Ok(UsagePage::new(*report, now()))
    }

    pub async fn history(&self, filter: String) -> anyhow::Result<HistoryPage> {
        let history = History::of(&self.places);
        Ok(tokio::task::spawn_blocking(move || {
            HistoryPage::new(history.read(now()), &filter, now())
        })
        .await?)
    }
}
