//! What is known about a Python module: its source, cut down to what it provides and what it uses.

use std::marker::PhantomData;
use std::sync::OnceLock;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

pub type Text = compact_str::CompactString;

/// How much of a file is kept.
///
/// Importing torch runs a thousand modules and almost none of their methods. So a module is first read as an outline, and
/// whole only when the program calls into it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Detail {
    /// What runs on import, and the plain functions at its top level.
    Outline,
    /// Also its methods, and its decorated and nested functions.
    Whole,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Module {
    pub body: Block,
    /// Sorted by line. A definition is known by its line, which is the same in either detail.
    pub functions: Vec<Function>,
    /// Sorted by line.
    pub classes: Vec<Class>,
    /// What it assigns to `__getattr__`.
    pub hook: Option<Expression>,
    pub dynamic_features: DynamicFeatures,
    /// The newest syntax in it that some Python 3 lacks.
    pub newest_syntax: Option<Syntax>,
}

impl Module {
    pub fn function(&self, line: u32) -> Option<&Function> {
        let at = self.functions.binary_search_by_key(&line, |it| it.line);
        Some(&self.functions[at.ok()?])
    }

    pub fn class(&self, line: u32) -> Option<&Class> {
        let at = self.classes.binary_search_by_key(&line, |it| it.line);
        Some(&self.classes[at.ok()?])
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Syntax {
    pub line: u32,
    /// Such as "`match` statement".
    pub feature: Text,
    /// The minor version of the Python that brought it.
    pub since: u8,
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
    /// The class of that object, as the module calls it.
    pub stand_in: Option<Text>,
    /// What a `__getattr__` in it tests the ends of names for.
    pub served_endings: Vec<Text>,
    /// It calls `setattr` with a computed name on something other than `self`, such as one of its classes.
    pub sets_computed_attributes: bool,
    /// The same for properties, which are no methods.
    pub sets_computed_properties: bool,
    /// It assigns to some class's `__init__`.
    pub assigns_constructors: bool,
    /// The strings that could be names which it serves on demand, or which a helper puts into it. They are sorted.
    pub table: Vec<Text>,
    /// Names whose values its functions may change, sorted.
    pub mutable: Vec<Text>,
    /// Names that it may set on other modules and on classes.
    pub patches: Vec<Text>,
    /// The names by which it reaches those modules and classes.
    pub patched: Vec<Text>,
    /// The imported names on which it calls `setattr` with a computed name.
    pub filled: Vec<Text>,
    /// Names under which it may register modules.
    pub aliases: Vec<Text>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Function {
    pub line: u32,
    /// A call of a generator or a coroutine runs none of it yet.
    pub is_suspended: bool,
    pub as_decorator: AsDecorator,
    /// Few functions are ever called.
    packed: Packed<Definition>,
    #[serde(skip)]
    unpacked: OnceLock<Box<Definition>>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Definition {
    pub parameters: Vec<Parameter>,
    /// Whether whatever comes in its `**` parameter is still there when it passes that on.
    pub keeps_keywords: bool,
    /// The class that its annotation names.
    pub returns: Expression,
    /// The names that it binds, and that so hide those of its module.
    pub locals: Vec<Text>,
    pub body: Block,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Parameter {
    pub name: Text,
    pub kind: ParameterKind,
    /// Only a literal's value is kept.
    pub default: Option<Expression>,
    pub annotation: Expression,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum ParameterKind {
    PositionalOnly,
    Either,
    /// `*args`
    MorePositional,
    KeywordOnly,
    /// `**kwargs`
    MoreKeywords,
}

/// Whether a function, used as a decorator, leaves the arguments and the members of what it decorates as they are.
#[derive(Debug, Default, Clone, Copy, Serialize, Deserialize)]
pub struct AsDecorator {
    /// As in `@name`.
    pub is_transparent: bool,
    /// As in `@name(...)`.
    pub makes_transparent: bool,
}

impl Function {
    pub fn new(line: u32, is_suspended: bool, as_decorator: AsDecorator, own: &Definition) -> Self {
        Self {
            line,
            is_suspended,
            as_decorator,
            packed: Packed::new(own),
            unpacked: OnceLock::new(),
        }
    }

    pub fn definition(&self) -> &Definition {
        self.unpacked.get_or_init(|| Box::new(self.packed.unpack()))
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Class {
    pub line: u32,
    /// In an outline, it defines no method.
    pub body: Packed<Block>,
    pub instances: Packed<Instances>,
}

/// What a class's methods do to its objects. It is empty in an outline.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Instances {
    /// Each `self.name = value`.
    pub attributes: Vec<(Text, Expression)>,
    /// They get attributes under computed names.
    pub has_computed_attributes: bool,
    /// The functions that its methods call as in `fill(self)`, for what those do to the object.
    pub handed_to: Vec<Text>,
    /// Its `__getattr__` may pass any name on to another object.
    pub delegates: bool,
}

/// A value in a tenth of its size.
#[derive(Debug, Serialize, Deserialize)]
#[serde(bound = "")]
pub struct Packed<T>(#[serde(with = "serde_bytes")] Box<[u8]>, PhantomData<T>);

impl<T: Serialize + DeserializeOwned + Default> Packed<T> {
    pub fn new(value: &T) -> Self {
        let bytes = postcard::to_stdvec(value).unwrap_or_default();
        Self(bytes.into(), PhantomData)
    }

    pub fn unpack(&self) -> T {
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
    Delete(Text),
    /// `name: type` in a class, which a dataclass takes for a field.
    Field {
        name: Text,
        has_default: bool,
    },
    /// A loop that writes each of these names into the module's namespace.
    BindEach(Expression),
    /// If this names a table, its contents are no longer known.
    Change(Text),
    /// `os.environ[name] = ...`, or the like.
    SetVariable(Text),
    Evaluate(Expression),
    /// Python evaluates these only before 3.14.
    Annotate(Expression),
    /// The function is the one at the statement's line.
    Define {
        name: Text,
        decorators: Vec<Decorator>,
    },
    Class(Box<ClassHead>),
    /// An `else` has the test `True`.
    If(Vec<(Expression, Block)>),
    /// It only shows names to type checkers.
    TypeChecking(Block),
    Try {
        body: Block,
        handlers: Vec<Handler>,
        otherwise: Block,
    },
    Loop(Block),
    /// A `with` whose manager is not known, and so may swallow an exception.
    Managed(Block),
    /// A `lazy import`, which only binds names.
    Deferred(Block),
    Return(Expression),
    /// With the exception's name, which is empty if it is raised again.
    Raise(Text),
    /// `break` or `continue`.
    Leave,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct ClassHead {
    pub name: Text,
    pub bases: Vec<Expression>,
    pub metaclass: Option<Expression>,
    pub decorators: Vec<Decorator>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Decorator {
    /// The `a.b` of `@a.b` and of `@a.b(c)`.
    pub name: Expression,
    pub is_called: bool,
    /// Its first argument, if that may be a test, as in `@skipif(is_old)`.
    pub condition: Option<Expression>,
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
    /// Some value that tells nothing of what is installed: a number, a list, a loop's item.
    Data,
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
    Add(Box<[Expression; 2]>),
    /// The parts of an f-string.
    Join(Vec<Expression>),
    Not(Box<Expression>),
    And(Vec<Expression>),
    Or(Vec<Expression>),
    Compare(Box<[Expression; 2]>, Comparison),
    /// The test, and the two values.
    Choice(Box<[Expression; 3]>),
    /// Each is evaluated, and the result is made from them in some other way.
    Each(Vec<Expression>),
    /// The part of a comprehension or a lambda that has names of its own, and that may never run.
    Scoped(Vec<Text>, Box<Expression>),
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Call {
    pub line: u32,
    pub callee: Expression,
    /// Those before any `*`.
    pub arguments: Vec<Expression>,
    pub keywords: Vec<(Text, Expression)>,
    /// What follows a `*`, and the arguments after it.
    pub more_arguments: Vec<Expression>,
    /// What follows a `**`.
    pub more_keywords: Vec<Expression>,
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
