//! Sends requests to one instance, over TCP, TLS or a unix socket.

use std::cell::OnceCell;
use std::error::Error;
use std::fs::{self, File};
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};
use std::time::Duration;

use reqwest::header::{CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Certificate, Client, redirect};

use super::REPLY_LIMIT;
use super::reply::{End, Reply, timed_out, too_long};
use crate::clock;
use crate::follow::clean;
use crate::process::children::shortage;
use crate::spec::call::{Pairs, Request};

pub(crate) struct Endpoint {
    address: Address,
    headers: Pairs,
    /// Made at the first request, and kept for its open connections.
    connection: OnceCell<Connection>,
}

enum Address {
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
        Self { address, headers, connection: OnceCell::new() }
    }

    pub(super) async fn send(&self, request: &Request, limit: Duration) -> Reply {
        match clock::timeout(limit, self.exchange(request)).await {
            Ok(Ok(reply)) => reply,
            // The outer errors only say that a request failed.
            Ok(Err(error)) => {
                let causes = std::iter::successors(Some(&*error), |&error| error.source());
                let cause = causes.last().unwrap_or(&*error);
                match cause.downcast_ref().filter(|error| shortage(error).is_some()) {
                    Some(error) => Reply::not_started("connect", error),
                    None => Reply::failed(cause),
                }
            }
            Err(_) => Reply::failed(timed_out(limit)),
        }
    }

    async fn exchange(&self, request: &Request) -> Result<Reply, Box<dyn Error>> {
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
        if let Some(json) = &request.json {
            headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
            builder = builder.body(json.clone());
        }
        for (name, value) in self.headers.iter().chain(&request.headers) {
            headers.insert(HeaderName::try_from(name)?, HeaderValue::try_from(value)?);
        }

        let mut response = builder.headers(headers).send().await?;
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await? {
            body.extend_from_slice(&chunk);
            if body.len() > REPLY_LIMIT {
                return Ok(Reply::failed(too_long()));
            }
        }
        Ok(Reply {
            text: clean(&body).into_owned(),
            errors: String::new(),
            end: End::Http(response.status().as_u16()),
        })
    }

    fn connect(&self) -> Result<Connection, Box<dyn Error>> {
        #[expect(
            deprecated,
            reason = "the other provider is slow to build, for no gain on loopback"
        )]
        let _ = rustls::crypto::ring::default_provider().install_default();
        // A request goes to its component and nowhere else.
        let builder = Client::builder().no_proxy().redirect(redirect::Policy::none());
        let (builder, folder) = match &self.address {
            Address::Tcp { trusted: Some(path), .. } => {
                let pem = fs::read(path)
                    .map_err(|error| format!("cannot read {}: {error}", path.display()))?;
                (builder.tls_certs_only(Certificate::from_pem_bundle(&pem)?), None)
            }
            Address::Tcp { url, .. } if url.starts_with("https:") => (builder, None),
            // Loading the machine's certificates takes time.
            Address::Tcp { .. } => (builder.tls_certs_only([]), None),
            Address::Unix(socket) => {
                // A socket's path may have 107 bytes at most, and the run directory any length.
                let folder = File::open(socket.parent().unwrap_or(socket))?;
                let short = Path::new(&format!("/proc/self/fd/{}", folder.as_raw_fd()))
                    .join(socket.file_name().unwrap_or_default());
                (builder.tls_certs_only([]).unix_socket(short), Some(folder))
            }
        };
        Ok(Connection { client: builder.build()?, _folder: folder })
    }
}
