//! The default index as PyPI serves it, replayed from memory on loopback.
//!
//! A mirror may lack what makes uv fast on PyPI, so that is added here: each wheel's metadata as a file of its own,
//! compressed pages, and "not modified" for what the client has.

use std::collections::HashMap;
use std::io::{Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use bytes::Bytes;
use serde_json::Value;
use url::Url;

use crate::support::{Project, Reply, Request, Server};

const JSON_PAGE: &str = "application/vnd.pypi.simple.v1+json";
const FOR_EVER: &str = "max-age=365000000, immutable, public";
/// Files are recorded in pieces of this size, so that a range that no run has asked for yet is mostly at hand.
const PIECE_BYTES: u64 = 1 << 20;

/// The line between the user and the index.
#[derive(Clone, Copy)]
pub struct Link {
    pub delay: Duration,
    pub megabits_per_second: f64,
}

pub struct Replay {
    pub url: String,
    server: Server,
}

impl Replay {
    pub fn start(link: Link) -> Self {
        let answer = Project::online()
            .shell("uv pip compile --offline --emit-index-url --no-header -")
            .exits(0)
            .stdout;
        let mut lines = answer.lines();
        let upstream = lines.find_map(|line| line.strip_prefix("--index-url "));
        let (recording, line_is_free) = (Recording::default(), Mutex::new(Instant::now()));
        let server = Server::start(move |request| {
            let reply = recording.answer(request);
            std::thread::sleep(link.delay);
            if request.method != "HEAD" {
                link.carry(&reply.body, &line_is_free);
            }
            reply
        });
        Self {
            url: server.url(&path_of(upstream.unwrap())),
            server,
        }
    }

    /// Bytes and requests since the last call.
    pub fn take_traffic(&self) -> (u64, u64) {
        let log = self.server.take_log();
        let with_body = log.iter().filter(|(request, _)| request.method != "HEAD");
        (
            with_body.map(|(_, size)| *size as u64).sum(),
            log.len() as u64,
        )
    }
}

impl Link {
    /// Replies take turns on the line, a part at a time.
    fn carry(self, body: &[u8], line_is_free: &Mutex<Instant>) {
        for part in body.chunks(256 << 10) {
            let seconds = 8.0 * part.len() as f64 / (self.megabits_per_second * 1e6);
            let mut free = line_is_free.lock().unwrap();
            *free = Instant::now().max(*free) + Duration::from_secs_f64(seconds);
            let sent = *free;
            drop(free);
            std::thread::sleep(sent.saturating_duration_since(Instant::now()));
        }
    }
}

/// `/https/host/path` stands for `https://host/path`.
fn path_of(url: &str) -> String {
    format!("/{}", url.replacen("://", "/", 1))
}

fn url_of(path: &str) -> String {
    path[1..].replacen('/', "://", 1)
}

/// Each value is recorded once, by the first request that needs it.
type Recorded<K, V> = Mutex<HashMap<K, Arc<OnceLock<V>>>>;

#[derive(Default)]
struct Recording {
    client: reqwest::blocking::Client,
    /// Pages and metadata files, by path.
    documents: Recorded<String, Reply>,
    /// As the pages give them, by path.
    sizes: Mutex<HashMap<String, u64>>,
    pieces: Recorded<(String, u64), Bytes>,
}

impl Recording {
    fn answer(&self, request: &Request) -> Reply {
        let path = &request.path;
        let document = |record: &dyn Fn() -> Reply| {
            let mut documents = self.documents.lock().unwrap();
            let cell = documents.entry(path.clone()).or_default().clone();
            drop(documents);
            cell.get_or_init(record).clone()
        };
        let reply = match path.strip_suffix(".metadata") {
            Some(wheel) => document(&|| self.metadata(wheel)),
            None if path.ends_with('/') => document(&|| self.page(path)),
            None => return self.file(request),
        };
        match request.header("if-none-match") {
            Some(_) => Reply {
                status: 304,
                body: Bytes::new(),
                ..reply
            },
            None => reply,
        }
        .with("ETag", "\"recorded\"")
    }

    fn page(&self, path: &str) -> Reply {
        let url = Url::parse(&url_of(path)).unwrap();
        let request = self.client.get(url.clone()).header("accept", JSON_PAGE);
        let response = request.send().unwrap();
        if response.status() != 200 {
            return Reply::status(response.status().as_u16());
        }
        let mut page: Value = serde_json::from_reader(response).unwrap();
        for file in page["files"].as_array_mut().unwrap() {
            let path = path_of(url.join(file["url"].as_str().unwrap()).unwrap().as_str());
            let size = file["size"].as_u64().unwrap();
            self.sizes.lock().unwrap().insert(path.clone(), size);
            file["core-metadata"] = path.ends_with(".whl").into();
            file["url"] = path.into();
        }
        let mut packer = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
        packer.write_all(page.to_string().as_bytes()).unwrap();
        Reply::ok(JSON_PAGE, packer.finish().unwrap())
            .with("Content-Encoding", "gzip")
            .with("Cache-Control", "max-age=600, public")
    }

    fn metadata(&self, wheel: &str) -> Reply {
        let file = RecordedFile {
            recording: self,
            path: wheel,
            position: 0,
        };
        let mut archive = zip::ZipArchive::new(file).unwrap();
        let is_it =
            |name: &str| name.ends_with(".dist-info/METADATA") && name.matches('/').count() == 1;
        let at = archive.file_names().position(|name| is_it(&name.unwrap()));
        let mut text = Vec::new();
        let mut member = archive.by_index(at.unwrap()).unwrap();
        member.read_to_end(&mut text).unwrap();
        Reply::ok("binary/octet-stream", text).with("Cache-Control", FOR_EVER)
    }

    fn file(&self, request: &Request) -> Reply {
        let size = self.size(&request.path);
        let reply = |body| {
            Reply::ok("binary/octet-stream", body)
                .with("Accept-Ranges", "bytes")
                .with("Cache-Control", FOR_EVER)
        };
        if request.method == "HEAD" {
            return reply(vec![0; size as usize]);
        }
        let Some(range) = request.header("range") else {
            return reply(self.read(&request.path, 0..size));
        };
        let (first, last) = range.trim_start_matches("bytes=").split_once('-').unwrap();
        let first: u64 = first.parse().unwrap();
        let last = last.parse().unwrap_or(size).min(size - 1);
        Reply {
            status: 206,
            ..reply(self.read(&request.path, first..last + 1))
        }
        .with("Content-Range", &format!("bytes {first}-{last}/{size}"))
    }

    fn size(&self, path: &str) -> u64 {
        self.sizes.lock().unwrap()[path]
    }

    fn read(&self, path: &str, range: Range<u64>) -> Vec<u8> {
        let mut bytes = Vec::with_capacity((range.end - range.start) as usize);
        for number in range.start / PIECE_BYTES..range.end.div_ceil(PIECE_BYTES) {
            let (start, piece) = (number * PIECE_BYTES, self.piece(path, number));
            let end = piece.len().min((range.end - start) as usize);
            bytes.extend_from_slice(&piece[range.start.saturating_sub(start) as usize..end]);
        }
        bytes
    }

    fn piece(&self, path: &str, number: u64) -> Bytes {
        let mut pieces = self.pieces.lock().unwrap();
        let cell = pieces.entry((path.to_owned(), number)).or_default().clone();
        drop(pieces);
        let fetch = || {
            let first = number * PIECE_BYTES;
            let last = self.size(path).min(first + PIECE_BYTES) - 1;
            let request = self.client.get(url_of(path));
            let response = request
                .header("range", format!("bytes={first}-{last}"))
                .send();
            let body = response.unwrap().bytes().unwrap();
            assert_eq!(body.len() as u64, last - first + 1, "{path}");
            body
        };
        cell.get_or_init(fetch).clone()
    }
}

/// A wheel, for the zip reader.
struct RecordedFile<'a> {
    recording: &'a Recording,
    path: &'a str,
    position: u64,
}

impl Read for RecordedFile<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        let size = self.recording.size(self.path);
        let end = size.min(self.position + buffer.len() as u64);
        let bytes = self.recording.read(self.path, self.position..end);
        buffer[..bytes.len()].copy_from_slice(&bytes);
        self.position = end;
        Ok(bytes.len())
    }
}

impl Seek for RecordedFile<'_> {
    fn seek(&mut self, to: SeekFrom) -> std::io::Result<u64> {
        self.position = match to {
            SeekFrom::Start(position) => position,
            SeekFrom::End(by) => self.recording.size(self.path).saturating_add_signed(by),
            SeekFrom::Current(by) => self.position.saturating_add_signed(by),
        };
        Ok(self.position)
    }
}
