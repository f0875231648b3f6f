//! An HTTP server on loopback that can misbehave in ways that no real server library allows.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use bytes::Bytes;

#[derive(Clone, Debug)]
pub struct Request {
    pub method: String,
    /// As sent, with any query.
    pub path: String,
    headers: HashMap<String, String>,
}

impl Request {
    pub fn header(&self, lowercase_name: &str) -> Option<&str> {
        self.headers.get(lowercase_name).map(String::as_str)
    }

    pub fn is_for_wheel(&self) -> bool {
        self.path.split('?').next().unwrap().ends_with(".whl")
    }
}

#[derive(Clone, Default)]
pub struct Reply {
    pub status: u16,
    pub headers: Vec<(String, String)>,
    pub body: Bytes,
    /// Send this many bytes of the body, wait this long, and hang up.
    pub cut: Option<(usize, Duration)>,
    /// Leave out Content-Length, so that only hanging up ends the body.
    pub hides_length: bool,
    pub pause_between_bytes: Duration,
}

impl Reply {
    pub fn status(status: u16) -> Self {
        Self {
            status,
            ..Self::default()
        }
    }

    pub fn ok(content_type: &str, body: impl Into<Bytes>) -> Self {
        Self {
            body: body.into(),
            ..Self::status(200)
        }
        .with("Content-Type", content_type)
    }

    pub fn redirect(location: &str) -> Self {
        Self::status(302).with("Location", location)
    }

    pub fn with(mut self, name: &str, value: &str) -> Self {
        self.headers.retain(|(known, _)| known != name);
        self.headers.push((name.to_owned(), value.to_owned()));
        self
    }

    /// The part of a whole file that `request` asks for. Like GitHub, it refuses suffix and multiple ranges.
    pub fn ranged(self, request: &Request) -> Self {
        let Some(range) = request.header("range").filter(|_| self.status == 200) else {
            return self;
        };
        let (first, last) = range.trim_start_matches("bytes=").split_once('-').unwrap();
        let size = self.body.len();
        let last = if last.is_empty() {
            Ok(size - 1)
        } else {
            last.parse::<usize>().map(|last| last.min(size - 1))
        };
        match (first.parse::<usize>(), last) {
            (Ok(first), Ok(last)) if first <= last => Self {
                status: 206,
                body: self.body.slice(first..=last),
                ..self
            }
            .with("Content-Range", &format!("bytes {first}-{last}/{size}")),
            (Ok(_), Ok(_)) => Self::status(416),
            _ => Self::status(501),
        }
    }
}

pub struct Server {
    address: SocketAddr,
    log: Arc<Mutex<Vec<(Request, usize)>>>,
    is_stopped: Arc<AtomicBool>,
}

impl Server {
    pub fn start(answer: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = Self {
            address: listener.local_addr().unwrap(),
            log: Arc::default(),
            is_stopped: Arc::default(),
        };
        let (log, is_stopped) = (server.log.clone(), server.is_stopped.clone());
        let answer = Arc::new(move |request: &Request| {
            let reply = answer(request);
            log.lock()
                .unwrap()
                .push((request.clone(), reply.body.len()));
            reply
        });
        std::thread::spawn(move || {
            for stream in listener
                .incoming()
                .flatten()
                .take_while(|_| !is_stopped.load(Ordering::SeqCst))
            {
                let answer = answer.clone();
                std::thread::spawn(move || serve(&stream, &*answer));
            }
        });
        server
    }

    pub fn url(&self, path: &str) -> String {
        format!("http://{}{path}", self.address)
    }

    /// The requests since the last call, each with the size of its answer.
    pub fn take_log(&self) -> Vec<(Request, usize)> {
        std::mem::take(&mut self.log.lock().unwrap())
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.is_stopped.store(true, Ordering::SeqCst);
        let _wakes_the_listener = TcpStream::connect(self.address);
    }
}

fn serve(mut stream: &TcpStream, answer: &dyn Fn(&Request) -> Reply) -> Option<()> {
    stream.set_nodelay(true).ok()?;
    let mut lines = BufReader::new(stream).lines().map_while(Result::ok);
    loop {
        let first = lines.next()?;
        let [method, path, _] = first.split(' ').collect::<Vec<_>>()[..] else {
            return None;
        };
        let headers = lines.by_ref().map_while(|line| {
            line.split_once(':')
                .map(|(name, value)| (name.to_lowercase(), value.trim().to_owned()))
        });
        let reply = answer(&Request {
            method: method.to_owned(),
            path: path.to_owned(),
            headers: headers.collect(),
        });
        let headers: String = reply
            .headers
            .iter()
            .map(|(name, value)| format!("{name}: {value}\r\n"))
            .collect();
        let length = if reply.hides_length {
            String::new()
        } else {
            format!("Content-Length: {}\r\n", reply.body.len())
        };
        let head = format!("HTTP/1.1 {} \r\n{length}{headers}\r\n", reply.status);
        stream.write_all(head.as_bytes()).ok()?;
        if let Some((length, wait)) = reply.cut {
            stream
                .write_all(&reply.body[..length.min(reply.body.len())])
                .ok()?;
            std::thread::sleep(wait);
            return None;
        }
        let piece = if reply.pause_between_bytes.is_zero() {
            usize::MAX
        } else {
            1
        };
        for piece in reply.body.chunks(piece).filter(|_| method != "HEAD") {
            stream.write_all(piece).ok()?;
            std::thread::sleep(reply.pause_between_bytes);
        }
    }
}
