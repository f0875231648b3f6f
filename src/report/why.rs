//! Why a package is in the lock, and what stands between it and another version.

use serde_json::{Value, json};

use super::finding::FindingJson;
use super::held_back::obstacle;
use super::tree::{Edge, Graph};
use crate::base::pep::{Requirement, Specifier, Version};
use crate::base::text;
use crate::formats::lock::{Lock, LockedPackage, LockedTarget};
use crate::model::finding::Party;
use crate::model::source::PackageSource;
use crate::model::target::Target;
use crate::solve::Refusal;

/// A locked package, and what brings it in.
pub struct InLock<'a> {
    pub lock: &'a Lock,
    pub target: &'a LockedTarget,
    pub package: &'a LockedPackage,
}

pub enum Alternative {
    /// The locked version is among those that were asked about.
    Locked,
    /// It comes from no index.
    OnlyOne(PackageSource),
    NoneNewer,
    NoneFits(Specifier),
    Tried(Box<Trial>),
}

/// A solve with another version in place of the locked one.
pub struct Trial {
    pub target: Target,
    pub version: Version,
    /// The manifest's own limit, if it rules that version out. It was set aside for the solve.
    pub limit: Option<Specifier>,
    /// What is in the way while no requested package or extension goes back.
    pub obstacle: Option<Refusal>,
    /// The requested packages and extensions that move with it. `None` if no moves make room for it.
    pub moves: Option<Vec<Party>>,
}

impl Alternative {
    pub fn is_possible(&self) -> bool {
        match self {
            Self::Locked => true,
            Self::OnlyOne(_) | Self::NoneNewer | Self::NoneFits(_) => false,
            Self::Tried(trial) => trial.limit.is_none() && trial.moves.is_some(),
        }
    }
}

impl InLock<'_> {
    fn requested(&self) -> Option<Requirement> {
        let mut requirements = self.lock.requirements(self.target).into_iter();
        requirements
            .find(|wanted| self.lock.package(self.target, &wanted.name) == Some(self.package))
    }

    fn users<'g>(&self, graph: &'g Graph<'g>) -> Vec<&'g Edge<'g>> {
        graph
            .edges
            .iter()
            .filter(|edge| *edge.to == self.package.name)
            .collect()
    }

    pub fn reasons(&self) -> String {
        let graph = Graph::new(self.lock, self.target);
        let mut lines = vec![format!(
            "{} {} is locked because",
            self.package.name, self.package.version
        )];
        if let Some(requirement) = self.requested() {
            lines.push(format!(
                "  {} asks for {requirement}",
                self.lock.inputs.file_name()
            ));
        }
        for edge in self.users(&graph) {
            let how = match edge.declared {
                Some(specifier) if edge.links => {
                    format!("requires {}, and links to it", specifier.after(edge.to))
                }
                Some(specifier) => format!("requires {}", specifier.after(edge.to)),
                None => "needs it without declaring it".to_owned(),
            };
            lines.push(format!(
                "  {} {} {how}",
                edge.from, graph.packages[edge.from].version
            ));
        }
        lines.join("\n")
    }

    pub fn describe(&self, alternative: &Alternative) -> String {
        match alternative {
            Alternative::Locked => "That is the locked version.".to_owned(),
            Alternative::OnlyOne(source) => {
                format!("It comes from {source}, so there is no other to choose.")
            }
            Alternative::NoneNewer => "It is the newest release for this target.".to_owned(),
            Alternative::NoneFits(wanted) => format!(
                "No wheel of {} fits this target.",
                wanted.after(&self.package.name)
            ),
            Alternative::Tried(trial) => self.describe_trial(trial),
        }
    }

    fn describe_trial(&self, trial: &Trial) -> String {
        let name = &self.package.name;
        let file = self.lock.inputs.file_name();
        let release = format!("{name} {}", trial.version);
        let limit = text::join(
            trial
                .limit
                .iter()
                .map(|limit| format!("\n  {file} allows only {}", limit.after(name))),
            "",
        );
        let moves = text::join(trial.moves.iter().flatten(), " and ");
        if let Some(why) = &trial.obstacle {
            let verdict = match trial.moves {
                Some(_) => format!("can be used only with other changes, such as {moves}, because"),
                None => format!("cannot be used because{limit}"),
            };
            return format!(
                "{release} {verdict}\n{}",
                obstacle(why, &trial.target, file)
            );
        }
        if trial.limit.is_some() {
            format!("{release} would link, but{limit}")
        } else if !moves.is_empty() {
            format!("{release} would link too, together with {moves}")
        } else if trial.version > self.package.version && !trial.version.any_prerelease() {
            format!(
                "{release} would link too; the lock keeps its pins until `stacklock lock --upgrade-package {name}`"
            )
        } else {
            format!("{release} would link too; to use it, ask for it in {file}")
        }
    }

    pub fn as_json(&self, alternative: &Alternative, is_ok: bool) -> Value {
        let (version, obstacle) = match alternative {
            Alternative::Locked => (Some(&self.package.version), None),
            Alternative::Tried(trial) => (Some(&trial.version), trial.obstacle.as_ref()),
            Alternative::OnlyOne(_) | Alternative::NoneNewer | Alternative::NoneFits(_) => {
                (None, None)
            }
        };
        let findings = obstacle
            .into_iter()
            .flat_map(Refusal::findings)
            .map(FindingJson::from);
        json!({
            "ok": is_ok,
            "name": self.package.name,
            "version": self.package.version,
            "requested": self.requested(),
            "needed_by": self.users(&Graph::new(self.lock, self.target)),
            "alternative": {
                "version": version,
                "possible": alternative.is_possible(),
                "message": self.describe(alternative),
                "findings": Vec::from_iter(findings),
            },
        })
    }
}
