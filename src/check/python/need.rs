//! What a walk finds.

use std::collections::BTreeSet;

use crate::base::pep::Specifier;
use crate::base::text;
use crate::model::finding::{MissingImport, Party};
use crate::model::imports::Want;
use crate::stack::PackageId;

#[derive(Default)]
pub struct Walk {
    /// In the order in which Python would meet them.
    pub needs: Vec<Need>,
    /// Who imports from whom.
    pub uses: BTreeSet<(PackageId, PackageId)>,
    /// The packages that the user's own code, or a module that the manifest names, is sure to import.
    pub named_by_user: BTreeSet<PackageId>,
    /// Files on the way that were not checked, each with its package and the reason.
    pub unread: Vec<(PackageId, String, String)>,
}

pub struct Need {
    pub want: Want,
    /// Absent for the user's own code.
    pub consumer: Option<PackageId>,
    /// Absent if no package has the module's place.
    pub provider: Option<PackageId>,
    pub file: String,
    pub line: u32,
    /// The modules that are being imported, outermost first.
    pub chain: Vec<String>,
    /// Their packages, and the consumer.
    pub via: Vec<PackageId>,
    /// Whether it is on no import path of a requested package, so that a lock can do without it.
    pub is_optional: bool,
    /// The versions of other packages under which the way there is taken.
    pub premises: Vec<(PackageId, Specifier)>,
}

/// Whether a package has what is wanted.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Presence {
    Named,
    /// It is a file of its own.
    Submodule,
    /// Something hints at it, or cannot be read.
    Perhaps,
    /// Its module makes names at run time.
    Open,
    Absent,
}

impl Need {
    /// A need that a compiled `file` has by the way that it was built, and not at any line.
    pub fn of_build(want: Want, consumer: PackageId, provider: PackageId, file: &str) -> Self {
        Self {
            want,
            consumer: Some(consumer),
            provider: Some(provider),
            file: file.to_owned(),
            line: 0,
            chain: vec![text::stem(file).replace('/', ".")],
            via: vec![consumer],
            is_optional: false,
            premises: Vec::new(),
        }
    }

    pub fn missing_from(&self, provider: Option<Party>) -> MissingImport {
        let (want, chain) = (self.want.clone(), self.chain.clone());
        MissingImport {
            want,
            line: self.line,
            provider,
            chain,
            found_in: None,
            renamed: None,
            is_optional: self.is_optional,
        }
    }
}
