//! What a `setup.py` asks for, as far as its text shows.

use std::collections::BTreeSet;

use ruff_python_ast::visitor::{self, Visitor};
use ruff_python_ast::{self as ast, Expr, Stmt};
use ruff_text_size::Ranged;

use super::expression::{LineIndex, last_name};

const KEYS: [&str; 4] = [
    "name",
    "install_requires",
    "extras_require",
    "python_requires",
];
const MOST_STEPS: usize = 10_000;

#[derive(Default)]
pub struct SetupScript {
    pub name: Option<String>,
    pub requires_python: Option<String>,
    /// Each after its section: empty for the project's own, or else `extra` or `extra:marker`.
    pub items: Vec<(String, Item)>,
}

pub enum Item {
    Requirement(String),
    /// The list is computed from a file of this name.
    File(String),
    /// Only running this line would tell.
    Unread(u32),
}

pub(super) fn read(source: &str, body: &[Stmt]) -> SetupScript {
    let mut found = Definitions::default();
    found.visit_body(body);
    let mut reader = Reader {
        found: &found,
        lines: LineIndex::new(source),
        items: Vec::new(),
        steps: 0,
    };
    let mut script = SetupScript::default();
    for (key, value) in &found.settings {
        match *key {
            "name" => script.name = found.text_of(value),
            "python_requires" => script.requires_python = found.text_of(value),
            "install_requires" => reader.list("", value, &[]),
            _ => reader.extras(value),
        }
    }
    if found
        .settings
        .iter()
        .all(|(key, _)| *key != "install_requires")
    {
        found.spread.iter().for_each(|it| reader.unread("", it));
    }
    script.items = reader.items;
    script
}

/// One thing that goes into a variable.
struct Part<'a> {
    name: &'a str,
    value: &'a Expr,
    /// Under an `if` or in a loop.
    is_conditional: bool,
    /// For `extras["all"] = ...`.
    key: Option<&'a Expr>,
}

#[derive(Default)]
struct Definitions<'a> {
    settings: Vec<(&'a str, &'a Expr)>,
    /// What `setup` is given with `**`.
    spread: Vec<&'a Expr>,
    parts: Vec<Part<'a>>,
    functions: Vec<&'a ast::StmtFunctionDef>,
    conditions: usize,
}

impl<'a> Definitions<'a> {
    fn add(&mut self, target: &'a Expr, value: &'a Expr) {
        let (target, key) = match target {
            Expr::Subscript(item) => (&*item.value, Some(&*item.slice)),
            _ => (target, None),
        };
        if let Some(key) = key.and_then(string).filter(|it| KEYS[1..].contains(it)) {
            self.settings.push((key, value));
        } else if let Expr::Name(name) = target {
            self.parts.push(Part {
                name: &name.id,
                value,
                is_conditional: self.conditions > 0,
                key,
            });
        }
    }

    fn parts_of(&self, name: &str) -> impl Iterator<Item = &Part<'a>> {
        self.parts.iter().filter(move |part| part.name == name)
    }

    fn text_of(&self, value: &Expr) -> Option<String> {
        let value = match value {
            Expr::Name(name) => self.parts_of(&name.id).last()?.value,
            _ => value,
        };
        string(value).map(str::to_owned)
    }
}

impl<'a> Visitor<'a> for Definitions<'a> {
    fn visit_stmt(&mut self, statement: &'a Stmt) {
        let outer = self.conditions;
        match statement {
            Stmt::Assign(it) => it
                .targets
                .iter()
                .for_each(|target| self.add(target, &it.value)),
            Stmt::AugAssign(it) => self.add(&it.target, &it.value),
            Stmt::AnnAssign(it) => it
                .value
                .iter()
                .for_each(|value| self.add(&it.target, value)),
            Stmt::With(block) => {
                for item in &block.items {
                    item.optional_vars
                        .iter()
                        .for_each(|target| self.add(target, &item.context_expr));
                }
            }
            Stmt::FunctionDef(function) => self.functions.push(function),
            Stmt::If(branch) if is_about_main(&branch.test) => {}
            Stmt::If(_) | Stmt::For(_) | Stmt::While(_) | Stmt::Try(_) => self.conditions += 1,
            _ => {}
        }
        visitor::walk_stmt(self, statement);
        self.conditions = outer;
    }

    fn visit_expr(&mut self, expression: &'a Expr) {
        match expression {
            Expr::Call(call) => {
                let is_setup = last_name(&call.func) == "setup";
                for keyword in &call.arguments.keywords {
                    match keyword.arg.as_deref() {
                        Some("name") if !is_setup => {}
                        Some(key) if KEYS.contains(&key) => {
                            self.settings.push((key, &keyword.value))
                        }
                        None if is_setup => self.spread.push(&keyword.value),
                        _ => {}
                    }
                }
                if let (Expr::Attribute(method), [added]) = (&*call.func, &*call.arguments.args)
                    && ["append", "extend", "update"].contains(&method.attr.as_str())
                {
                    self.add(&method.value, added);
                }
            }
            Expr::Dict(table) => {
                for entry in table {
                    let key = entry
                        .key
                        .as_ref()
                        .and_then(string)
                        .filter(|it| KEYS[1..].contains(it));
                    self.settings.extend(key.map(|key| (key, &entry.value)));
                }
            }
            _ => {}
        }
        visitor::walk_expr(self, expression);
    }
}

struct Reader<'a> {
    found: &'a Definitions<'a>,
    lines: LineIndex,
    items: Vec<(String, Item)>,
    steps: usize,
}

impl<'a> Reader<'a> {
    /// `within` are the variables that are being read.
    fn list(&mut self, section: &str, value: &'a Expr, within: &[&str]) {
        self.steps += 1;
        match value {
            _ if self.steps > MOST_STEPS => self.unread(section, value),
            Expr::StringLiteral(text) => {
                let lines = text
                    .value
                    .to_str()
                    .lines()
                    .map(str::trim)
                    .filter(|it| !it.is_empty());
                self.items
                    .extend(lines.map(|it| (section.to_owned(), Item::Requirement(it.to_owned()))));
            }
            Expr::List(ast::ExprList { elts, .. }) | Expr::Tuple(ast::ExprTuple { elts, .. }) => {
                elts.iter()
                    .for_each(|item| self.list(section, item, within));
            }
            Expr::Starred(inner) => self.list(section, &inner.value, within),
            Expr::BinOp(sum) if sum.op.is_add() => {
                self.list(section, &sum.left, within);
                self.list(section, &sum.right, within);
            }
            Expr::Name(name) if within.contains(&name.id.as_str()) => {}
            Expr::Name(name) if self.found.parts_of(&name.id).next().is_some() => {
                let within = [within, &[name.id.as_str()]].concat();
                for part in self.found.parts_of(&name.id) {
                    if part.is_conditional {
                        self.computed(section, part.value);
                    } else {
                        self.list(section, part.value, &within);
                    }
                }
            }
            _ => self.computed(section, value),
        }
    }

    fn extras(&mut self, value: &'a Expr) {
        let mut tables = vec![value];
        if let Expr::Name(name) = value {
            let parts = Vec::from_iter(self.found.parts_of(&name.id));
            tables.retain(|_| parts.is_empty());
            for part in parts {
                match part.key.map(string) {
                    Some(Some(extra)) => self.list(extra, part.value, &[]),
                    _ => tables.push(part.value),
                }
            }
        }
        for table in tables {
            let Expr::Dict(table) = table else {
                self.unread("", table);
                continue;
            };
            for entry in table {
                match entry.key.as_ref().and_then(string) {
                    Some(extra) => self.list(extra, &entry.value, &[]),
                    None => self.unread("", &entry.value),
                }
            }
        }
    }

    /// A list that is computed from one requirements file is taken to be that file.
    fn computed(&mut self, section: &str, value: &'a Expr) {
        let mut mentions = Mentions::default();
        mentions.visit_expr(value);
        let mut seen = BTreeSet::new();
        while mentions.files.is_empty()
            && let Some(name) = mentions.names.pop()
        {
            if seen.insert(name) {
                self.found
                    .parts_of(name)
                    .for_each(|part| mentions.visit_expr(part.value));
                for function in self
                    .found
                    .functions
                    .iter()
                    .filter(|it| it.name.as_str() == name)
                {
                    mentions.visit_parameters(&function.parameters);
                    mentions.visit_body(&function.body);
                }
            }
        }
        match Vec::from_iter(mentions.files)[..] {
            [file] => self
                .items
                .push((section.to_owned(), Item::File(file.to_owned()))),
            _ => self.unread(section, value),
        }
    }

    fn unread(&mut self, section: &str, value: &Expr) {
        self.items.push((
            section.to_owned(),
            Item::Unread(self.lines.at(value.start())),
        ));
    }
}

#[derive(Default)]
struct Mentions<'a> {
    names: Vec<&'a str>,
    files: BTreeSet<&'a str>,
}

impl<'a> Visitor<'a> for Mentions<'a> {
    fn visit_expr(&mut self, expression: &'a Expr) {
        self.names
            .extend(expression.as_name_expr().map(|name| name.id.as_str()));
        self.files
            .extend(string(expression).filter(|it| it.ends_with(".txt") || it.ends_with(".in")));
        visitor::walk_expr(self, expression);
    }
}

fn string(expression: &Expr) -> Option<&str> {
    Some(expression.as_string_literal_expr()?.value.to_str())
}

fn is_about_main(test: &Expr) -> bool {
    test.as_compare_expr()
        .is_some_and(|it| last_name(&it.left) == "__name__")
}
