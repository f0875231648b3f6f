//! The default index as a distant user sees it: replayed from memory on loopback, slowly.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use url::Url;

use crate::support::{Project, Reply, Request, Server};

pub const DESCRIPTION: &str = "Through a loopback copy with 50 ms of delay and 200 Mbit/s";
const DELAY: Duration = Duration::from_millis(50);
const BYTES_PER_SECOND: f64 = 25e6;

pub struct FarIndex {
    pub url: String,
    server: Server,
}

impl FarIndex {
    pub fn start() -> Self {
        let answer = Project::online()
            .shell("uv pip compile --offline --emit-index-url --no-header -")
            .exits(0)
            .stdout;
        let upstream = Url::parse(
            answer
                .lines()
                .find_map(|line| line.strip_prefix("--index-url "))
                .unwrap(),
        )
        .unwrap();
        let client = reqwest::blocking::Client::new();
        let (recorded, line_is_free) = (
            Mutex::new(HashMap::<String, Reply>::new()),
            Mutex::new(Instant::now()),
        );
        let server = Server::start(move |request| {
            let key = format!(
                "{} {} {:?}",
                request.method,
                request.path,
                request.header("range")
            );
            let known = recorded.lock().unwrap().get(&key).cloned();
            let reply = known.unwrap_or_else(|| forward(&client, request));
            recorded.lock().unwrap().insert(key, reply.clone());
            std::thread::sleep(DELAY);
            // Replies take turns on one line, a piece at a time.
            for piece in reply
                .body
                .chunks(64 << 10)
                .filter(|_| request.method != "HEAD")
            {
                let mut free = line_is_free.lock().unwrap();
                *free = Instant::now().max(*free)
                    + Duration::from_secs_f64(piece.len() as f64 / BYTES_PER_SECOND);
                let sent = *free;
                drop(free);
                std::thread::sleep(sent.saturating_duration_since(Instant::now()));
            }
            reply
        });
        Self {
            url: server.url(&format!("/{}", upstream.as_str().replacen("://", "/", 1))),
            server,
        }
    }

    /// Bytes and requests since the last call.
    pub fn take_traffic(&self) -> (u64, u64) {
        let log = self.server.take_log();
        (
            log.iter()
                .filter(|(request, _)| request.method != "HEAD")
                .map(|(_, size)| *size as u64)
                .sum(),
            log.len() as u64,
        )
    }
}

/// `/https/host/path` stands for `https://host/path`, and pages are rewritten to match.
fn forward(client: &reqwest::blocking::Client, request: &Request) -> Reply {
    let mut forwarded = client.request(
        request.method.parse().unwrap(),
        request.path[1..].replacen('/', "://", 1),
    );
    for name in ["accept", "range"] {
        forwarded = request
            .header(name)
            .into_iter()
            .fold(forwarded, |forwarded, value| forwarded.header(name, value));
    }
    let response = forwarded.send().unwrap();
    let (origin, mut reply) = (
        response.url().origin().ascii_serialization(),
        Reply::status(response.status().as_u16()),
    );
    for name in ["content-type", "content-range", "accept-ranges"] {
        reply.headers.extend(
            response
                .headers()
                .get(name)
                .map(|value| (name.to_owned(), value.to_str().unwrap().to_owned())),
        );
    }
    reply.body = if request.method == "HEAD" {
        vec![
            0;
            response.headers()["content-length"]
                .to_str()
                .unwrap()
                .parse()
                .unwrap()
        ]
        .into()
    } else if request.path.ends_with('/') {
        response
            .text()
            .unwrap()
            .replace("\"/", &format!("\"{origin}/"))
            .replace("\"https://", "\"/https/")
            .into()
    } else {
        response.bytes().unwrap()
    };
    reply
}
