//! Goes through code with values that are mostly unknown, and notes what it takes from other packages.

mod attributes;
mod branches;
mod builtins;
mod calls;
mod expressions;
mod handlers;
mod imports;
mod standard;
mod statements;
mod subclasses;
