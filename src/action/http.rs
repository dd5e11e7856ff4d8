//! Sends requests to one instance, over TCP, TLS or a unix socket.

use std::cell::OnceCell;
use std::error::Error;
use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use reqwest::header::{ACCEPT_ENCODING, CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Client, Response, redirect};
use tokio::net::UnixStream;

use super::reply::{End, Reply, ReplyKind, timed_out};
use super::reply_budget::{ReplyBudget, make_room};
use super::throttle::{Throttle, retry_after};
use super::{PreparedAction, trust};
use crate::clock;
use crate::follow::clean;
use crate::plan::call::{HttpRequest, Pairs};
use crate::process::children::shortage;

pub(crate) const TOO_MANY_REQUESTS: u16 = 429;
const UNAVAILABLE: u16 = 503;

pub(crate) struct Endpoint {
    pub(crate) address: Address,
    pub(crate) throttle: Throttle,
    headers: Pairs,
    /// The files of a client certificate and of its key.
    identity: Option<[PathBuf; 2]>,
    /// Made at the first request, and kept for its open connections.
    connection: OnceCell<Connection>,
}

pub(crate) enum Address {
    Tcp { url: String, trusted: Option<PathBuf> },
    Unix(PathBuf),
}

struct Connection {
    client: Client,
    /// The socket's folder, which the client reaches through this descriptor.
    _folder: Option<File>,
}

impl Endpoint {
    /// Relative paths are taken from `dir`.
    pub(crate) fn new(url: &str, headers: Pairs, trusted: Option<&str>, dir: &Path) -> Self {
        let address = match url.strip_prefix("unix:") {
            Some(socket) => Address::Unix(dir.join(socket)),
            None => Address::Tcp {
                url: url.trim_end_matches('/').into(),
                trusted: trusted.map(|path| dir.join(path)),
            },
        };
        Self {
            address,
            throttle: Throttle::default(),
            headers,
            identity: None,
            connection: OnceCell::new(),
        }
    }

    pub(crate) fn with_identity(self, identity: Option<[PathBuf; 2]>) -> Self {
        Self { identity, ..self }
    }

    /// The response, once its head has come with a good status. Its body may never end.
    pub(super) async fn open(
        &self,
        request: &HttpRequest,
        limit: Duration,
        budget: &ReplyBudget,
    ) -> Result<Response, Reply> {
        let opening = async {
            match self.request(request).await? {
                response if response.status().is_success() => Ok(Ok(response)),
                response => read(response, budget).await.map(|(reply, _)| Err(reply)),
            }
        };
        match clock::timeout(limit, opening).await {
            Ok(answer) => answer.unwrap_or_else(|error| Err(failure(&*error))),
            Err(_) => Err(Reply::failed(timed_out(limit))),
        }
    }

    /// A request that gets a 429 was not carried out, so it is sent again within `limit`.
    pub(super) async fn send(
        &self,
        request: &HttpRequest,
        prepared: &PreparedAction,
        limit: Duration,
        budget: &ReplyBudget,
    ) -> Reply {
        let began = Instant::now();
        let time_left = || limit.saturating_sub(clock::elapsed(began));
        let (mut refusals, mut last_text) = (0, String::new());
        let mut was_held = false;
        loop {
            while let Some(until) = self.throttle.closed_until().filter(|_| !prepared.wants_429) {
                if until >= Instant::now() + time_left() {
                    let limit = humantime::format_duration(limit);
                    let why = format!("HTTP status 429, and no time left to wait within {limit}");
                    return Reply::cut_short(last_text, why);
                }
                was_held = true;
                tokio::time::sleep_until(until.into()).await;
            }
            let sent = Instant::now();
            let exchange = clock::timeout(time_left(), async {
                read(self.request(request).await?, budget).await
            });
            let (reply, wait) = match exchange.await {
                Ok(Ok(answer)) => answer,
                Ok(Err(error)) => return failure(&*error),
                Err(_) => return Reply::failed(timed_out(limit)),
            };
            let (End::Http(status), false) = (&reply.end, prepared.wants_429) else {
                return reply;
            };
            // One that names no wait and that the action's patterns know, as for a full quota,
            // is the system's answer.
            let is_unknown = || matches!(reply.kind(&prepared.call.patterns), ReplyKind::Bad(_));
            let is_refusal = *status == TOO_MANY_REQUESTS && (wait.is_some() || is_unknown());
            if is_refusal {
                self.throttle.close(wait, refusals);
            }
            self.throttle.expect_back(wait.filter(|_| *status == UNAVAILABLE));
            if !is_refusal {
                prepared.held_until.set(was_held.then_some(sent));
                return reply;
            }
            (refusals, last_text) = (refusals + 1, reply.text);
        }
    }

    /// The process that listens on its unix socket.
    pub(crate) async fn socket_owner(&self) -> Option<i32> {
        let Address::Unix(socket) = &self.address else {
            return None;
        };
        let (short, _folder) = short_path(socket).ok()?;
        UnixStream::connect(short).await.ok()?.peer_cred().ok()?.pid()
    }

    async fn request(&self, request: &HttpRequest) -> Result<Response, Box<dyn Error>> {
        let connection = match self.connection.get() {
            Some(connection) => connection,
            None => {
                let connection = self.connect()?;
                self.connection.get_or_init(|| connection)
            }
        };
        let base = match &self.address {
            Address::Tcp { url, .. } => url,
            Address::Unix(_) => "http://localhost",
        };
        let mut builder =
            connection.client.request(request.method.clone(), format!("{base}{}", request.path));
        let mut headers = HeaderMap::new();
        // To compress would cost the system time. A reply that is gzipped anyway is decoded.
        headers.insert(ACCEPT_ENCODING, HeaderValue::from_static("identity"));
        if let Some(json) = &request.json {
            headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
            builder = builder.body(json.clone());
        }
        for (name, value) in self.headers.iter().chain(&request.headers) {
            headers.insert(HeaderName::try_from(name)?, HeaderValue::try_from(value)?);
        }
        Ok(builder.headers(headers).send().await?)
    }

    fn connect(&self) -> Result<Connection, Box<dyn Error>> {
        let _ = trust::provider().install_default();
        // A request goes to its component and nowhere else.
        let builder = Client::builder().no_proxy().redirect(redirect::Policy::none());
        let (builder, folder) = match &self.address {
            Address::Tcp { trusted: Some(path), .. } => (
                builder.tls_backend_preconfigured(trust::only(path, self.identity.as_ref())?),
                None,
            ),
            Address::Tcp { url, .. } if url.starts_with("https:") => match &self.identity {
                Some(files) => (builder.identity(trust::identity(files)?), None),
                None => (builder, None),
            },
            // Loading the machine's certificates takes time.
            Address::Tcp { .. } => (builder.tls_certs_only([]), None),
            Address::Unix(socket) => {
                let (short, folder) = short_path(socket)?;
                (builder.tls_certs_only([]).unix_socket(short), Some(folder))
            }
        };
        Ok(Connection { client: builder.build()?, _folder: folder })
    }
}

/// The reply, and any wait that it asks for.
async fn read(
    mut response: Response,
    budget: &ReplyBudget,
) -> Result<(Reply, Option<Duration>), Box<dyn Error>> {
    let (mut body, mut reservation) = (Vec::new(), budget.reserve());
    while let Some(chunk) = response.chunk().await? {
        make_room(&mut body);
        body.extend_from_slice(&chunk);
        if let Err(why) = reservation.resize(body.len()) {
            return Ok((Reply::failed(why), None));
        }
    }
    let reply = Reply::new(
        clean(body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&body)).into_owned(),
        End::Http(response.status().as_u16()),
    );
    Ok((reply, retry_after(response.headers())))
}

/// A path to `socket` that lasts as long as the file. A socket's path may have 107 bytes at most,
/// and the run directory any length.
fn short_path(socket: &Path) -> io::Result<(PathBuf, File)> {
    let folder = File::open(socket.parent().unwrap_or(socket))?;
    let short = Path::new(&format!("/proc/self/fd/{}", folder.as_raw_fd()))
        .join(socket.file_name().unwrap_or_default());
    Ok((short, folder))
}

/// Gives the innermost cause, since the outer errors only say that a request failed.
pub(super) fn failure(error: &(dyn Error + 'static)) -> Reply {
    let causes = std::iter::successors(Some(error), |&error| error.source());
    let cause = causes.last().unwrap_or(error);
    match cause.downcast_ref().filter(|error| shortage(error).is_some()) {
        Some(error) => Reply::not_started("connect", error),
        None => Reply::failed(cause),
    }
}
