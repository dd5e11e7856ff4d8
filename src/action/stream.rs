//! A request or a command whose reply does not end.

use super::command::Piped;
use super::reply::Reply;
use super::{Executor, PreparedAction, TRY_TIME, http};
use crate::plan::call::Work;

pub(crate) enum OpenReply {
    Body(Box<reqwest::Response>),
    Output(Piped),
}

impl Executor {
    /// An error is the reply of one that has failed at once.
    pub(crate) async fn open(&self, prepared: &PreparedAction) -> Result<OpenReply, Reply> {
        let endpoint = prepared.instance.as_ref().and_then(|instance| instance.endpoint());
        match (&prepared.call.work, endpoint) {
            (Work::Run(program), _) => self.launcher.pipe(program).map(OpenReply::Output),
            (Work::Http(request), Some(endpoint)) => {
                let limit = prepared.call.timeout.unwrap_or(TRY_TIME);
                let opened = endpoint.open(request, limit, &self.launcher.reply_budget);
                opened.await.map(|response| OpenReply::Body(response.into()))
            }
            _ => Err(Reply::failed("there is no component to take it")),
        }
    }
}

impl OpenReply {
    /// The next bytes. An error says why there are no more.
    pub(crate) async fn next(&mut self) -> Result<Vec<u8>, Reply> {
        match self {
            Self::Output(command) => command.next().await,
            Self::Body(response) => match response.chunk().await {
                Ok(Some(bytes)) => Ok(bytes.into()),
                Ok(None) => Err(Reply::failed("the reply has ended")),
                Err(error) => Err(http::failure(&error)),
            },
        }
    }
}
