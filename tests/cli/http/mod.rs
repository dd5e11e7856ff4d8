//! Servers that are not plain: they compress, ask for waits, sign for themselves or share a port.

mod bodies;
mod certificates;
mod shared_address;
mod waits;

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use rustls::{ServerConfig, ServerConnection, StreamOwned};

const TARGET: &str = r#"
values = ["mem=8"]
[components.api]
url = "URL"
[worker.inject]
http = "PUT /"
json = "{{ values }}"
[[layers]]
name = "api"
poll.http = "GET /"
read.members = "$"
"#;

/// A store of one JSON object, which `PUT` replaces.
struct Server {
    url: String,
    requests: Arc<Mutex<Vec<Request>>>,
}

#[derive(Clone)]
struct Request {
    is_put: bool,
    at: Instant,
    status: u16,
}

/// What the server is about to answer.
struct Answer {
    status: u16,
    headers: Vec<String>,
    body: Vec<u8>,
}

impl Server {
    /// `alter` may change each answer, given all requests up to the one that it is for.
    fn new(alter: impl FnMut(&[Request], &mut Answer) + Send + 'static) -> Self {
        Self::with(None, alter)
    }

    fn with(
        tls: Option<Arc<ServerConfig>>,
        mut alter: impl FnMut(&[Request], &mut Answer) + Send + 'static,
    ) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let scheme = if tls.is_some() { "https" } else { "http" };
        let url = format!("{scheme}://{}", listener.local_addr().unwrap());
        let requests = Arc::new(Mutex::new(Vec::new()));
        let (log, mut stored) = (requests.clone(), b"{}".to_vec());
        let mut answer = move |put: Option<Vec<u8>>| {
            let mut log = log.lock().unwrap();
            log.push(Request { is_put: put.is_some(), at: Instant::now(), status: 0 });
            let mut answer = Answer { status: 200, headers: Vec::new(), body: stored.clone() };
            alter(&log, &mut answer);
            log.last_mut().unwrap().status = answer.status;
            if let (Some(body), 200) = (put, answer.status) {
                stored = body;
            }
            answer
        };
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                // A client may hang up at any time.
                let _ = match &tls {
                    Some(config) => {
                        let connection = ServerConnection::new(config.clone()).unwrap();
                        exchange(StreamOwned::new(connection, stream), &mut answer)
                    }
                    None => exchange(stream, &mut answer),
                };
            }
        });
        Self { url, requests }
    }

    fn target(&self) -> String {
        TARGET.replace("URL", &self.url)
    }

    fn requests(&self) -> Vec<Request> {
        self.requests.lock().unwrap().clone()
    }
}

fn exchange(
    stream: impl Read + Write,
    answer: &mut impl FnMut(Option<Vec<u8>>) -> Answer,
) -> io::Result<()> {
    let mut stream = BufReader::new(stream);
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") {
        if stream.read_line(&mut head)? == 0 {
            return Ok(());
        }
    }
    let length = head.lines().find_map(|line| line.strip_prefix("content-length: "));
    let mut sent = vec![0; length.map_or(0, |length| length.parse().unwrap())];
    stream.read_exact(&mut sent)?;
    let Answer { status, headers, body } = answer(head.starts_with("PUT").then_some(sent));
    let headers: String = headers.iter().map(|header| format!("{header}\r\n")).collect();
    let (stream, length) = (stream.get_mut(), body.len());
    write!(stream, "HTTP/1.1 {status} X\r\nConnection: close\r\n{headers}")?;
    write!(stream, "Content-Length: {length}\r\n\r\n")?;
    stream.write_all(&body)?;
    stream.flush()
}
