//! What is known about a Python module: its source, cut down to what can decide whether it imports.

use std::sync::OnceLock;

use serde::{Deserialize, Serialize};

pub type Text = compact_str::CompactString;

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Module {
    pub body: Block,
    /// Those at its top level, and those that they return.
    pub functions: Vec<Function>,
    /// What it assigns to `__getattr__`.
    pub hook: Option<Expression>,
    pub dynamic_features: DynamicFeatures,
}

/// What it does anywhere in its text that makes its names hard to know.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct DynamicFeatures {
    /// It writes to `globals()`, or the like.
    pub computes_names: bool,
    /// It touches `__path__`, which can add modules directly below it.
    pub extends_path: bool,
    /// It touches `sys.meta_path` or `sys.modules`, which can add them at any depth.
    pub computes_submodules: bool,
    /// It puts another object in its own place in `sys.modules`.
    pub replaces_itself: bool,
    /// If it serves names on demand: the strings that could be such names, sorted.
    pub table: Vec<Text>,
    /// Names that its functions declare `global`.
    pub mutable: Vec<Text>,
    /// Names that it sets on what it has imported.
    pub patches: Vec<Text>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Function {
    /// Each with its default, where that is a constant.
    pub parameters: Vec<(Text, Expression)>,
    pub positional: usize,
    /// Few functions are called during an import.
    packed: Packed,
    #[serde(skip)]
    body: OnceLock<Block>,
}

impl Function {
    pub fn new(parameters: Vec<(Text, Expression)>, positional: usize, body: &Block) -> Self {
        Self {
            parameters,
            positional,
            packed: Packed::new(body),
            body: OnceLock::new(),
        }
    }

    pub fn body(&self) -> &Block {
        self.body.get_or_init(|| self.packed.unpack())
    }
}

/// A block in a tenth of its size.
#[derive(Debug, Serialize, Deserialize)]
pub struct Packed(#[serde(with = "serde_bytes")] Box<[u8]>);

impl Packed {
    pub fn new(block: &Block) -> Self {
        Self(postcard::to_stdvec(block).unwrap_or_default().into())
    }

    pub fn unpack(&self) -> Block {
        postcard::from_bytes(&self.0).unwrap_or_default()
    }
}

/// Statements, each after its line.
pub type Block = Vec<(u32, Statement)>;

#[derive(Debug, Serialize, Deserialize)]
pub enum Statement {
    Import {
        module: Text,
        alias: Option<Text>,
    },
    /// `level` counts leading dots. Each name has its alias, if it has one.
    From {
        level: u32,
        module: Text,
        names: Vec<(Text, Option<Text>)>,
    },
    Assign {
        names: Vec<Text>,
        value: Expression,
    },
    Unpack {
        names: Vec<Text>,
        value: Expression,
    },
    /// A loop that writes each of these names into the module's namespace.
    BindEach(Expression),
    /// If this names a table, its contents are no longer known.
    Change(Text),
    Evaluate(Expression),
    /// Python evaluates these only before 3.14.
    Annotate(Expression),
    /// `function` is absent if a call of it is not followed.
    Define {
        name: Text,
        function: Option<usize>,
    },
    Class {
        name: Text,
        body: Packed,
    },
    /// An `else` has the test `True`.
    If(Vec<(Expression, Block)>),
    TypeChecking {
        typed: Block,
        otherwise: Block,
    },
    Try {
        body: Block,
        handlers: Vec<Handler>,
        otherwise: Block,
    },
    /// It may not run, or may fail unnoticed: a loop, a `match`, a `with`.
    Perhaps(Block),
    Return(Expression),
    /// With the exception's name.
    Raise(Text),
}

/// How some code imports a module. Of several imports, the greatest counts.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum ImportUse {
    Never,
    /// Only inside a `try` that goes on without it, whatever is raised.
    Guarded,
    /// The same, but only an `ImportError` is caught. A library that is opened by hand raises an `OSError`.
    GuardedAgainstImportError,
    Unguarded,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Handler {
    pub exceptions: Vec<Text>,
    pub body: Block,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub enum Expression {
    #[default]
    Unknown,
    None,
    Bool(bool),
    Int(i64),
    Str(Text),
    Name(Text),
    Attribute(Box<Expression>, Text),
    Call(Box<Call>),
    Tuple(Vec<Expression>),
    /// The strings in a list or a set, or the keys of a dictionary, in order.
    Table(Vec<Text>),
    /// A dictionary with strings for keys, whose values tell something.
    Dictionary(Vec<(Text, Expression)>),
    /// A dictionary that has these items for keys.
    Keys(Box<Expression>),
    /// A table, and a key.
    Entry(Box<[Expression; 2]>),
    /// `name := value`.
    Bind(Text, Box<Expression>),
    Item(Box<Expression>, usize),
    Prefix(Box<Expression>, usize),
    Join(Vec<Expression>),
    Not(Box<Expression>),
    And(Vec<Expression>),
    Or(Vec<Expression>),
    Compare(Box<[Expression; 2]>, Comparison),
    /// The test, and the two values.
    Choice(Box<[Expression; 3]>),
    /// Each is evaluated, and the result is unknown.
    Each(Vec<Expression>),
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Call {
    pub callee: Expression,
    pub arguments: Vec<Expression>,
    pub keywords: Vec<(Text, Expression)>,
    /// It has `*` or `**`, so that which argument goes where is not known.
    pub is_spread: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Comparison {
    Less,
    LessOrEqual,
    Equal,
    In,
}

/// What the strings in an extension module show.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct ExtensionStrings {
    /// The major version of NumPy that it was built against, if it uses NumPy's C API.
    pub numpy: Option<u8>,
    /// The functions that Cython names for its tracebacks, sorted.
    pub functions: Vec<Text>,
    /// If there are such functions, all other strings that could be names, sorted.
    pub words: Vec<Text>,
}

/// A function's name in a `.pxd` file, or an assertion in a C++ header, without spaces.
#[derive(Debug, Serialize, Deserialize)]
pub struct Declaration {
    pub lines: std::ops::Range<u32>,
    pub text: Text,
}
