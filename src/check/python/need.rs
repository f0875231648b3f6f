//! What a walk finds.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::base::pep::Specifier;
use crate::base::text;
use crate::model::finding::{MissingImport, Party};
use crate::model::imports::Want;
use crate::stack::PackageId;

#[derive(Default, Serialize, Deserialize)]
pub struct Walk {
    /// In the order in which they were met.
    pub needs: Vec<Need>,
    /// Who imports from whom.
    pub uses: BTreeSet<(PackageId, PackageId)>,
    /// The packages that the user's own code, or a module that the manifest names, is sure to import.
    pub named_by_user: BTreeSet<PackageId>,
    /// Files on the way that were not checked, each with the reason. The user's own have no package.
    pub unread: Vec<(Option<PackageId>, String, String)>,
}

/// Something that code uses, and that seems not to be there.
#[derive(Serialize, Deserialize)]
pub struct Need {
    pub want: Want,
    /// Absent for the user's own code.
    pub consumer: Option<PackageId>,
    /// The packages that may have had it, the likeliest first. A class may have lost a method that its base had.
    pub providers: Vec<PackageId>,
    pub file: String,
    pub line: u32,
    /// For a notebook. `line` then counts from the start of this cell.
    pub cell: Option<u32>,
    /// The modules that are being imported and the calls that are being made, outermost first.
    pub chain: Vec<String>,
    /// Their packages, and the consumer.
    pub via: Vec<PackageId>,
    pub reached: Reached,
    /// Whether the way to it begins in the user's own code.
    pub is_from_own_code: bool,
    /// Whether it is worth a warning even if no release is found to have it.
    pub is_plain: bool,
    /// The versions of other packages under which the way there is taken.
    pub premises: Vec<(PackageId, Specifier)>,
}

/// How a need is reached. That alone sets its weight.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Reached {
    /// In a branch of a library that the program's data may or may not lead to.
    MayBeCalled,
    /// From a package's programs, or from subpackages that it loads all at once.
    Aside,
    /// In a library's function that the program is sure to call.
    Called,
    /// In the user's own code, or during an import.
    Runs,
}

/// Whether a package has what is wanted.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Presence {
    Named,
    /// It is among the names that a lazy module lists, or it is a method.
    Listed,
    /// It is a file of its own.
    Submodule,
    /// Something hints at it, or cannot be read.
    Perhaps,
    /// Its module makes names at run time.
    Open,
    /// Its module or class serves some names on demand, and does not list this one.
    Unlisted,
    Absent,
}

impl Need {
    /// A need that a compiled `file` has by the way that it was built, and not at any line.
    pub fn of_build(want: Want, consumer: PackageId, provider: PackageId, file: &str) -> Self {
        Self {
            want,
            consumer: Some(consumer),
            providers: vec![provider],
            file: file.to_owned(),
            line: 0,
            cell: None,
            chain: vec![text::stem(file).replace('/', ".")],
            via: vec![consumer],
            reached: Reached::Runs,
            is_from_own_code: false,
            is_plain: true,
            premises: Vec::new(),
        }
    }

    /// Whether a lock can do without it.
    pub fn is_optional(&self) -> bool {
        self.reached <= Reached::Aside
    }

    pub fn missing_from(&self, provider: Option<Party>) -> MissingImport {
        MissingImport {
            want: self.want.clone(),
            line: self.line,
            cell: self.cell,
            provider,
            chain: self.chain.clone(),
            found_in: None,
            renamed: None,
            signatures: None,
            is_from_own_code: self.is_from_own_code,
        }
    }
}
