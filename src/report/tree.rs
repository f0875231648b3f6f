//! A lock's graph of declared and link dependencies.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use serde_json::json;

use crate::base::pep::{PackageName, Specifier};
use crate::base::text;
use crate::formats::lock::{Lock, LockedPackage, LockedTarget};

pub struct Graph<'a> {
    pub packages: BTreeMap<&'a PackageName, &'a LockedPackage>,
    pub roots: Vec<&'a PackageName>,
    pub edges: Vec<Edge<'a>>,
}

#[derive(Serialize)]
pub struct Edge<'a> {
    pub from: &'a PackageName,
    pub to: &'a PackageName,
    /// `None` if the metadata does not declare it.
    pub declared: Option<&'a Specifier>,
    pub links: bool,
}

impl Edge<'_> {
    fn label(&self) -> &'static str {
        match (self.declared, self.links) {
            (Some(_), false) => "",
            (Some(_), true) => "links",
            (None, true) => "links, undeclared",
            (None, false) => "undeclared",
        }
    }
}

impl<'a> Graph<'a> {
    pub fn new(lock: &'a Lock, target: &'a LockedTarget) -> Self {
        let packages: BTreeMap<_, _> = lock
            .packages_for(target)
            .into_iter()
            .map(|package| (&package.name, package))
            .collect();
        let mut edges = Vec::new();
        for package in packages.values() {
            let mut used: BTreeMap<&PackageName, Option<&Specifier>> =
                package.links.iter().map(|name| (name, None)).collect();
            used.extend(package.dependencies_for(target).map(|dependency| {
                (
                    &dependency.name,
                    (!dependency.inferred).then_some(&dependency.version),
                )
            }));
            let used = used.into_iter().filter(|(to, _)| packages.contains_key(to));
            edges.extend(used.map(|(to, declared)| Edge {
                from: &package.name,
                to,
                declared,
                links: package.links.contains(to),
            }));
        }
        Self {
            packages,
            roots: lock
                .requested(target)
                .into_iter()
                .map(|package| &package.name)
                .collect(),
            edges,
        }
    }

    pub fn keep_only_links(&mut self) {
        self.edges.retain(|edge| edge.links);
        self.packages.retain(|name, _| {
            self.edges
                .iter()
                .any(|edge| edge.from == *name || edge.to == *name)
        });
        self.roots = self
            .packages
            .keys()
            .copied()
            .filter(|name| {
                self.roots.contains(name) || self.edges.iter().all(|edge| edge.to != *name)
            })
            .collect();
    }

    fn title(&self, name: &PackageName) -> String {
        format!("{name} v{}", self.packages[name].version)
    }

    pub fn as_json(&self) -> serde_json::Value {
        let packages = self
            .packages
            .values()
            .map(|package| json!({ "name": package.name, "version": package.version }));
        json!({ "ok": true, "roots": self.roots, "packages": Vec::from_iter(packages), "edges": self.edges })
    }

    pub fn as_text(&self) -> String {
        let (mut lines, mut expanded, mut is_cut) = (Vec::new(), BTreeSet::new(), false);
        // Each entry: a package, the label of the edge to it, and what precedes its line and its children's.
        let mut open: Vec<_> = self
            .roots
            .iter()
            .rev()
            .map(|root| (*root, "", String::new(), String::new()))
            .collect();
        while let Some((name, label, lead, below)) = open.pop() {
            let children: Vec<&Edge<'_>> =
                self.edges.iter().filter(|edge| edge.from == name).collect();
            // A requested package is shown in full at the top level.
            let is_repeat = !children.is_empty()
                && (!lead.is_empty() && self.roots.contains(&name) || !expanded.insert(name));
            is_cut |= is_repeat;
            let label = if label.is_empty() {
                String::new()
            } else {
                format!(" [{label}]")
            };
            lines.push(format!(
                "{lead}{}{label}{}",
                self.title(name),
                if is_repeat { " (*)" } else { "" }
            ));
            for (from_last, edge) in children.iter().rev().enumerate().filter(|_| !is_repeat) {
                let (branch, rail) = if from_last == 0 {
                    ("└── ", "    ")
                } else {
                    ("├── ", "│   ")
                };
                open.push((
                    edge.to,
                    edge.label(),
                    format!("{below}{branch}"),
                    format!("{below}{rail}"),
                ));
            }
        }
        lines.extend(is_cut.then(|| "(*) shown in full elsewhere".to_owned()));
        lines.join("\n")
    }

    /// Names and versions hold nothing that Graphviz or Mermaid would need escaped.
    pub fn as_dot(&self) -> String {
        let nodes = self
            .packages
            .keys()
            .map(|name| format!("  \"{name}\" [label=\"{}\"];", self.title(name)));
        let edges = self.edges.iter().map(|edge| {
            let style = match (edge.declared, edge.links) {
                (Some(_), false) => "color=gray",
                (Some(_), true) => "style=bold",
                (None, _) => "style=\"bold,dashed\"",
            };
            format!(
                "  \"{}\" -> \"{}\" [label=\"{}\", {style}];",
                edge.from,
                edge.to,
                edge.label()
            )
        });
        format!(
            "digraph stack {{\n  rankdir=LR;\n  node [shape=box];\n{}\n}}",
            text::join(nodes.chain(edges), "\n")
        )
    }

    pub fn as_mermaid(&self) -> String {
        let id = |name: &PackageName| {
            format!(
                "p{}",
                self.packages
                    .keys()
                    .position(|known| *known == name)
                    .unwrap_or(0)
            )
        };
        let nodes = self
            .packages
            .keys()
            .map(|name| format!("  {}[\"{}\"]", id(name), self.title(name)));
        let arrow = |edge: &Edge<'_>| match (edge.declared, edge.links) {
            (Some(_), false) => "-->".to_owned(),
            (Some(_), true) => "==>|links|".to_owned(),
            (None, _) => format!("-.->|\"{}\"|", edge.label()),
        };
        let edges = self
            .edges
            .iter()
            .map(|edge| format!("  {} {} {}", id(edge.from), arrow(edge), id(edge.to)));
        format!("flowchart LR\n{}", text::join(nodes.chain(edges), "\n"))
    }
}
