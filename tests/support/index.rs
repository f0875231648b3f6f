//! A package index on loopback. Pages are at `/<folder>/<project>/`, and files at `/files/<name>`.

use std::collections::BTreeMap;
use std::sync::{Arc, RwLock};

use bytes::Bytes;
use serde_json::{Value, json};

use super::{Reply, Request, Server, Wheel, sha256};

type Tamper = dyn Fn(&Request, Reply) -> Reply + Send + Sync;

#[derive(Default)]
struct Contents {
    /// PEP 691 entries by page.
    pages: BTreeMap<String, Vec<Value>>,
    files: BTreeMap<String, Reply>,
    tamper: Option<Arc<Tamper>>,
}

pub struct Index {
    pub server: Server,
    contents: Arc<RwLock<Contents>>,
}

impl Index {
    pub fn new<'a>(wheels: impl IntoIterator<Item = &'a Wheel>) -> Self {
        let contents = Arc::<RwLock<Contents>>::default();
        let served = contents.clone();
        let server = Server::start(move |request| {
            let (reply, tamper) = {
                let contents = served.read().unwrap();
                (contents.answer(request), contents.tamper.clone())
            };
            match tamper {
                Some(tamper) => tamper(request, reply),
                None => reply,
            }
        });
        let index = Self { server, contents };
        wheels.into_iter().for_each(|wheel| index.publish(wheel));
        index
    }

    pub fn url(&self) -> String {
        self.server.url("/simple")
    }

    pub fn publish(&self, wheel: &Wheel) {
        self.publish_with(wheel, json!({}));
    }

    /// `fields` replace those of the file's PEP 691 entry. An earlier upload of the file is replaced.
    pub fn publish_with(&self, wheel: &Wheel, fields: Value) {
        self.put(
            &format!("/files/{}.metadata", wheel.filename()),
            "text/plain",
            wheel.metadata(),
        );
        self.publish_file(&wheel.name, &wheel.filename(), wheel.build(), fields);
    }

    pub fn publish_file(&self, project: &str, filename: &str, bytes: Vec<u8>, fields: Value) {
        let mut entry = json!({
            "filename": filename, "url": format!("../../files/{filename}"), "hashes": { "sha256": sha256(&bytes) },
            "size": bytes.len(), "upload-time": "2026-01-01T00:00:00Z",
        });
        entry
            .as_object_mut()
            .unwrap()
            .extend(fields.as_object().unwrap().clone());
        self.put(
            &format!("/files/{filename}"),
            "application/octet-stream",
            bytes,
        );
        let pages = &mut self.contents.write().unwrap().pages;
        let page = pages.entry(format!("/simple/{project}/")).or_default();
        page.retain(|known| known["filename"] != filename);
        page.push(entry);
    }

    /// Serves `wheel` without listing it, and returns its path.
    pub fn host(&self, wheel: &Wheel) -> String {
        let path = format!("/files/{}", wheel.filename());
        self.put(&path, "application/octet-stream", wheel.build());
        path
    }

    /// Serves a page of bare anchors.
    pub fn anchors(&self, path: &str, hrefs: impl IntoIterator<Item = String>) {
        let anchors: String = hrefs
            .into_iter()
            .map(|href| format!("<a href=\"{href}\">file</a><br>\n"))
            .collect();
        self.put(path, "text/html", anchors);
    }

    pub fn put(&self, path: &str, content_type: &str, body: impl Into<Bytes>) {
        let reply = Reply::ok(content_type, body);
        let etag = format!("\"{}\"", crc32fast::hash(&reply.body));
        self.contents
            .write()
            .unwrap()
            .files
            .insert(path.to_owned(), reply.with("ETag", &etag));
    }

    pub fn remove(&self, wheel: &Wheel) {
        let contents = &mut *self.contents.write().unwrap();
        contents
            .files
            .remove(&format!("/files/{}", wheel.filename()));
        contents
            .pages
            .values_mut()
            .for_each(|page| page.retain(|known| known["filename"] != wheel.filename()));
    }

    /// Passes each answer through `change`, before any range is cut from it.
    pub fn tamper(&self, change: impl Fn(&Request, Reply) -> Reply + Send + Sync + 'static) {
        self.tamper_with_ranges(move |request, reply| change(request, reply).ranged(request));
    }

    /// Like `tamper`, and leaves ranges to `change`.
    pub fn tamper_with_ranges(
        &self,
        change: impl Fn(&Request, Reply) -> Reply + Send + Sync + 'static,
    ) {
        self.contents.write().unwrap().tamper = Some(Arc::new(change));
    }

    /// Bytes served since the last call, from paths that hold `part`.
    pub fn take_bytes_of(&self, part: &str) -> usize {
        self.server
            .take_log()
            .iter()
            .filter(|(request, _)| request.path.contains(part))
            .map(|(_, size)| size)
            .sum()
    }
}

impl Contents {
    fn answer(&self, request: &Request) -> Reply {
        // A proxy is sent the whole address.
        let path = request
            .path
            .strip_prefix("http://")
            .map_or(&*request.path, |rest| &rest[rest.find('/').unwrap()..]);
        let path = path.split('?').next().unwrap().replace("%2B", "+");
        let reply = match (self.files.get(&path), self.pages.get(&path)) {
            (Some(file), _) => file.clone(),
            (None, Some(files)) => {
                let page = json!({ "meta": { "api-version": "1.1" }, "name": path.split('/').nth(2), "files": files });
                let etag = format!("\"{}\"", crc32fast::hash(page.to_string().as_bytes()));
                if request.header("if-none-match") == Some(&etag) {
                    return Reply::status(304);
                }
                Reply::ok("application/vnd.pypi.simple.v1+json", page.to_string())
                    .with("ETag", &etag)
            }
            (None, None) => Reply::status(404),
        };
        if self.tamper.is_some() {
            reply
        } else {
            reply.ranged(request)
        }
    }
}
