//! Keeps of each statement what it binds, what it uses, and where control can go.

use ruff_python_ast::helpers::any_over_expr;
use ruff_python_ast::{self as ast, Expr, Stmt};
use ruff_text_size::{Ranged, TextSize};

use super::dynamic_features::{MUTATORS, binding_of_each_item};
use super::expression::{LineIndex, Lowerer, is_name, last_name};
use super::scope::{bound_by, captured_by};
use crate::model::python::{Block, Class, Detail, Expression, Function, Handler, Statement, Text};

/// These swallow no exception.
const TRANSPARENT_CONTEXTS: [&str; 2] = ["catch_warnings", "open"];
/// Calls that do not return, each with what it raises.
const ENDINGS: [(&str, &str); 5] = [
    ("exit", "SystemExit"),
    ("quit", "SystemExit"),
    ("_exit", "SystemExit"),
    ("skipTest", "SkipTest"),
    ("skip", "Skipped"),
];

#[derive(Clone, Copy, PartialEq)]
pub enum Place {
    Module,
    Class,
    Function,
}

/// Turns a syntax tree into a `Module`'s parts.
pub struct Lowering {
    pub lines: LineIndex,
    pub detail: Detail,
    has_lazy_annotations: bool,
    pub place: Place,
    /// Where the function starts that the one being lowered ends by returning.
    pub returned: Option<TextSize>,
    pub functions: Vec<Function>,
    pub classes: Vec<Class>,
    pub hook: Option<Expression>,
}

impl Lowering {
    pub fn new(source: &str, body: &[Stmt], detail: Detail) -> Self {
        let mut futures = body
            .iter()
            .filter_map(Stmt::as_import_from_stmt)
            .filter(|from| from.module.as_deref() == Some("__future__"))
            .flat_map(|from| &from.names);
        Self {
            lines: LineIndex::new(source),
            detail,
            has_lazy_annotations: futures.any(|alias| alias.name.as_str() == "annotations"),
            place: Place::Module,
            returned: None,
            functions: Vec::new(),
            classes: Vec::new(),
            hook: None,
        }
    }

    pub fn lowerer(&self) -> Lowerer<'_> {
        Lowerer::new(&self.lines, self.detail)
    }

    pub fn block(&mut self, body: &[Stmt]) -> Block {
        let mut block = Block::new();
        for statement in body {
            self.statement(statement, &mut block);
        }
        let is_outline_of_class = self.detail == Detail::Outline && self.place == Place::Class;
        block.retain(|(_, statement)| match statement {
            Statement::Evaluate(value) | Statement::Annotate(value) => !is_idle(value),
            Statement::Assign { names, value } => !(names.is_empty() && is_idle(value)),
            Statement::Field { .. } => !is_outline_of_class,
            _ => true,
        });
        block
    }

    pub fn within(&mut self, place: Place, body: &[Stmt]) -> Block {
        let outer = std::mem::replace(&mut self.place, place);
        let block = self.block(body);
        self.place = outer;
        block
    }

    fn statement(&mut self, statement: &Stmt, block: &mut Block) {
        let line = self.lines.at(statement.start());
        let lowered = match statement {
            Stmt::FunctionDef(function) => return self.define(function, block),
            Stmt::ClassDef(class) => return self.define_class(class, block),
            Stmt::With(with) => return self.with(line, with, block),
            Stmt::Try(attempt) => return self.attempt(line, attempt, block),
            Stmt::Import(import) => imports(line, import),
            Stmt::ImportFrom(from) => vec![import_from(line, from)],
            Stmt::Assign(assignment) => self.assignment(assignment),
            Stmt::AnnAssign(assignment) => self.annotated_assignment(assignment),
            Stmt::AugAssign(assignment) => self.augmented_assignment(assignment),
            Stmt::TypeAlias(alias) => vec![bind(bound_by(&alias.name), Expression::Unknown)],
            Stmt::Delete(deletion) => deletion.targets.iter().filter_map(delete).collect(),
            Stmt::Expr(expression) => self.expression_statement(&expression.value),
            Stmt::If(branches) => self.branches(branches),
            Stmt::Assert(assertion) => {
                let failure = vec![(line, Statement::Raise("AssertionError".into()))];
                let test = Expression::Not(Box::new(self.lowerer().lower(&assertion.test)));
                vec![Statement::If(vec![(test, failure)])]
            }
            Stmt::For(repeat) => self.for_loop(repeat),
            Stmt::While(repeat) => {
                let test = self.lowerer().lower(&repeat.test);
                let round = Statement::If(vec![(test, self.block(&repeat.body))]);
                vec![
                    bind(bound_by(&repeat.test), Expression::Data),
                    Statement::Loop(vec![(line, round)]),
                    self.perhaps(&repeat.orelse),
                ]
            }
            Stmt::Match(choice) => self.match_cases(choice),
            Stmt::Return(result) => {
                let value = result.value.as_deref();
                vec![Statement::Return(
                    value.map_or(Expression::None, |it| self.lowerer().lower(it)),
                )]
            }
            Stmt::Raise(raise) => {
                let exception = raise.exc.as_deref().map_or("", last_name);
                // `raise error`, where a handler has bound that name, raises the same again.
                let is_class = exception.starts_with(|c: char| !c.is_lowercase());
                vec![Statement::Raise(
                    if is_class { exception } else { "" }.into(),
                )]
            }
            Stmt::Break(_) | Stmt::Continue(_) => vec![Statement::Leave],
            Stmt::Global(_) | Stmt::Nonlocal(_) | Stmt::Pass(_) | Stmt::IpyEscapeCommand(_) => {
                Vec::new()
            }
        };
        let is_empty =
            |it: &Statement| matches!(it, Statement::If(branches) if branches.is_empty());
        block.extend(
            lowered
                .into_iter()
                .filter(|it| !is_empty(it))
                .map(|it| (line, it)),
        );
    }

    /// Python evaluates no annotation of a function's own variables.
    pub fn annotate<'e>(&self, annotations: impl IntoIterator<Item = &'e Expr>) -> Statement {
        if self.has_lazy_annotations || self.place == Place::Function {
            return Statement::Annotate(Expression::Data);
        }
        Statement::Annotate(self.lowerer().each(annotations))
    }

    fn assignment(&mut self, assignment: &ast::StmtAssign) -> Vec<Statement> {
        let ast::StmtAssign { targets, value, .. } = assignment;
        let value = self.lowerer().lower(value);
        if self.place == Place::Module && is_name(&targets[0], "__getattr__") {
            // Which of two is in force is not known.
            let is_first = self.hook.is_none();
            self.hook = Some(if is_first {
                value.clone()
            } else {
                Expression::Unknown
            });
        }
        self.assign(targets, value)
    }

    fn annotated_assignment(&mut self, assignment: &ast::StmtAnnAssign) -> Vec<Statement> {
        let mut statements = vec![self.annotate([&*assignment.annotation])];
        if self.place == Place::Class
            && let Some(name) = assignment.target.as_name_expr()
            && is_field(&assignment.annotation)
        {
            statements.push(Statement::Field {
                name: name.id.as_str().into(),
                has_default: assignment.value.is_some(),
            });
        }
        if let Some(value) = &assignment.value {
            let targets = std::slice::from_ref(&*assignment.target);
            statements.extend(self.assign(targets, self.lowerer().lower(value)));
        }
        statements
    }

    fn augmented_assignment(&self, assignment: &ast::StmtAugAssign) -> Vec<Statement> {
        let sides = [&*assignment.target, &*assignment.value];
        let value = match assignment.op {
            ast::Operator::Add => {
                Expression::Add(Box::new(sides.map(|it| self.lowerer().lower(it))))
            }
            _ => self.lowerer().each(sides),
        };
        self.assign(std::slice::from_ref(&assignment.target), value)
    }

    fn assign(&self, targets: &[Expr], value: Expression) -> Vec<Statement> {
        let plain = |targets: &[Expr]| {
            let names = targets
                .iter()
                .map(|it| Some(it.as_name_expr()?.id.as_str().into()));
            names.collect::<Option<Vec<Text>>>()
        };
        if let Some(names) = plain(targets) {
            return vec![Statement::Assign { names, value }];
        }
        if let [Expr::Tuple(tuple)] = targets
            && let Some(names) = plain(&tuple.elts)
        {
            return vec![Statement::Unpack { names, value }];
        }
        let mut statements = vec![
            bind(
                targets.iter().flat_map(bound_by).collect(),
                Expression::Each(vec![value]),
            ),
            Statement::Evaluate(self.lowerer().each(targets.iter().filter_map(holder))),
        ];
        for item in targets.iter().filter_map(Expr::as_subscript_expr) {
            statements.extend(change_of(&item.value, Some(&item.slice)));
        }
        statements
    }

    fn expression_statement(&self, expression: &Expr) -> Vec<Statement> {
        let mut statements = vec![Statement::Evaluate(
            self.lowerer().each_with_names([expression]),
        )];
        let Some(call) = expression.as_call_expr() else {
            return statements;
        };
        let method = call.func.as_attribute_expr();
        if let Some(method) = method.filter(|it| MUTATORS.contains(&it.attr.as_str())) {
            statements.extend(change_of(&method.value, call.arguments.args.first()));
        }
        let object = method.map_or("", |it| last_name(&it.value));
        if ["", "sys", "os", "pytest", "self"].contains(&object)
            && let Some((name, raised)) = ENDINGS.iter().find(|it| it.0 == last_name(&call.func))
            && (object == "self") == (*name == "skipTest")
        {
            statements.push(Statement::Raise((*raised).into()));
        }
        statements
    }

    fn branches(&mut self, first: &ast::StmtIf) -> Vec<Statement> {
        let others = first.elif_else_clauses.iter();
        let clauses = [(Some(&*first.test), &first.body)]
            .into_iter()
            .chain(others.map(|clause| (clause.test.as_ref(), &clause.body)));
        let mut statements = Vec::new();
        let mut branches = Vec::new();
        let mut is_left_to_checkers = false;
        for (test, body) in clauses {
            // Not every test, or part of one, is evaluated.
            statements.extend(test.map(|test| bind(bound_by(test), Expression::Unknown)));
            let is_only_for_checkers = is_left_to_checkers || test.is_some_and(is_type_checking);
            let is_also_for_checkers = test
                .and_then(Expr::as_bool_op_expr)
                .is_some_and(|any| any.op.is_or() && any.values.iter().any(is_type_checking));
            if is_only_for_checkers || is_also_for_checkers {
                // The line of a definition must lead to one function.
                let known = (self.functions.len(), self.classes.len());
                statements.push(Statement::TypeChecking(self.block(body)));
                self.functions.truncate(known.0);
                self.classes.truncate(known.1);
            }
            if is_only_for_checkers {
                continue;
            }
            is_left_to_checkers = test
                .and_then(Expr::as_unary_op_expr)
                .is_some_and(|not| not.op.is_not() && is_type_checking(&not.operand));
            let test = test.map_or(Expression::Bool(true), |it| self.lowerer().lower(it));
            branches.push((test, self.block(body)));
        }
        statements.push(Statement::If(branches));
        statements
    }

    fn perhaps(&mut self, body: &[Stmt]) -> Statement {
        if body.is_empty() {
            return Statement::If(Vec::new());
        }
        Statement::If(vec![(Expression::Data, self.block(body))])
    }

    fn for_loop(&mut self, repeat: &ast::StmtFor) -> Vec<Statement> {
        let mut statements = vec![Statement::Evaluate(self.lowerer().each([&*repeat.iter]))];
        if self.place == Place::Module && binding_of_each_item(repeat).is_some() {
            statements.push(Statement::BindEach(self.lowerer().lower(&repeat.iter)));
        }
        statements.push(bind(bound_by(&repeat.target), Expression::Data));
        statements.push(Statement::Loop(self.block(&repeat.body)));
        statements.push(self.perhaps(&repeat.orelse));
        statements
    }

    /// Which case is taken is as little known as the subject is.
    fn match_cases(&mut self, choice: &ast::StmtMatch) -> Vec<Statement> {
        let mut statements = Vec::new();
        let mut branches = Vec::new();
        for case in &choice.cases {
            statements.push(bind(captured_by(&case.pattern), Expression::Data));
            let parts = [&*choice.subject].into_iter().chain(case.guard.as_deref());
            branches.push((
                self.lowerer().each_with_names(parts),
                self.block(&case.body),
            ));
        }
        statements.push(Statement::If(branches));
        statements
    }

    fn attempt(&mut self, line: u32, attempt: &ast::StmtTry, block: &mut Block) {
        let mut handlers = Vec::new();
        for handler in attempt
            .handlers
            .iter()
            .filter_map(|it| it.as_except_handler())
        {
            let exceptions = match handler.type_.as_deref() {
                None => vec!["BaseException".into()],
                Some(named) => exceptions_in(named),
            };
            let mut body = self.block(&handler.body);
            if let Some(name) = &handler.name {
                body.insert(0, (0, bind(vec![name.as_str().into()], Expression::Data)));
            }
            handlers.push(Handler { exceptions, body });
        }
        let statement = Statement::Try {
            body: self.block(&attempt.body),
            handlers,
            otherwise: self.block(&attempt.orelse),
        };
        block.push((line, statement));
        block.extend(self.block(&attempt.finalbody));
    }

    /// A manager that is given an exception's class, as `suppress` and `pytest.raises` are, is taken to catch it.
    fn with(&mut self, line: u32, with: &ast::StmtWith, block: &mut Block) {
        let mut exceptions = Vec::new();
        let mut is_transparent = true;
        for item in &with.items {
            let value = self.lowerer().lower(&item.context_expr);
            let names = item.optional_vars.as_deref().map(bound_by);
            block.push((
                line,
                bind(names.unwrap_or_default(), Expression::Each(vec![value])),
            ));
            is_transparent &= TRANSPARENT_CONTEXTS.contains(&last_name(&item.context_expr));
            let call = item.context_expr.as_call_expr();
            let arguments = call.iter().flat_map(|call| &call.arguments.args);
            let named = arguments.flat_map(exceptions_in);
            exceptions
                .extend(named.filter(|it| it.ends_with("Error") || it.ends_with("Exception")));
        }
        let body = self.block(&with.body);
        if !exceptions.is_empty() {
            let handler = Handler {
                exceptions,
                body: Block::new(),
            };
            let statement = Statement::Try {
                body,
                handlers: vec![handler],
                otherwise: Block::new(),
            };
            block.push((line, statement));
        } else if is_transparent {
            block.extend(body);
        } else {
            block.push((line, Statement::Managed(body)));
        }
    }
}

fn is_idle(expression: &Expression) -> bool {
    matches!(expression, Expression::Unknown | Expression::Data)
}

/// Whether a class takes `name: annotation` for a field.
fn is_field(annotation: &Expr) -> bool {
    !any_over_expr(annotation, |part: &Expr| match part {
        Expr::StringLiteral(text) => text.value.to_str().contains("ClassVar"),
        _ => ["ClassVar", "KW_ONLY"].contains(&last_name(part)),
    })
}

fn is_type_checking(test: &Expr) -> bool {
    !test.is_call_expr() && last_name(test) == "TYPE_CHECKING"
}

fn bind(names: Vec<Text>, value: Expression) -> Statement {
    Statement::Assign { names, value }
}

fn delete(target: &Expr) -> Option<Statement> {
    match target {
        Expr::Name(name) => Some(Statement::Delete(name.id.as_str().into())),
        Expr::Subscript(item) => change_of(&item.value, None),
        _ => None,
    }
}

/// For a write to a table, or to the process's variables.
fn change_of(table: &Expr, key: Option<&Expr>) -> Option<Statement> {
    if last_name(table) == "environ" {
        let name = key.and_then(Expr::as_string_literal_expr);
        return Some(Statement::SetVariable(
            name.map_or("", |it| it.value.to_str()).into(),
        ));
    }
    Some(Statement::Change(table.as_name_expr()?.id.as_str().into()))
}

fn exceptions_in(named: &Expr) -> Vec<Text> {
    match named {
        Expr::Tuple(several) => several.iter().map(|one| last_name(one).into()).collect(),
        one => vec![last_name(one).into()],
    }
}

fn imports(line: u32, import: &ast::StmtImport) -> Vec<Statement> {
    let each = import.names.iter().map(|name| Statement::Import {
        module: name.name.as_str().into(),
        alias: name.asname.as_deref().map(Text::from),
    });
    if import.is_lazy {
        return vec![Statement::Deferred(each.map(|it| (line, it)).collect())];
    }
    each.collect()
}

fn import_from(line: u32, from: &ast::StmtImportFrom) -> Statement {
    let names = from.names.iter();
    let names = names.map(|it| {
        (
            it.name.as_str().into(),
            it.asname.as_deref().map(Text::from),
        )
    });
    let import = Statement::From {
        level: from.level,
        module: from.module.as_deref().unwrap_or_default().into(),
        names: names.collect(),
    };
    if from.is_lazy {
        return Statement::Deferred(vec![(line, import)]);
    }
    import
}

/// The `a.b` of `a.b.c = 1` and of `a.b[c] = 1`, which must be there already.
fn holder(target: &Expr) -> Option<&Expr> {
    match target {
        Expr::Attribute(ast::ExprAttribute { value, .. })
        | Expr::Subscript(ast::ExprSubscript { value, .. }) => Some(value),
        _ => None,
    }
}
