//! Gathers the evidence for a failure of the loader.

use super::loader::ObjectId;
use super::plan::{LibraryId, Loading, StackIndex, Supply, supply};
use crate::base::pep::package_name;
use crate::base::text;
use crate::check::evidence::{Assumption, Evidence, add_once};
use crate::check::question::{Answer, Entry, Missing, Question, Symbol, SymbolScope};
use crate::model::accelerator::Accelerator;
use crate::model::knowledge::Owner;
use crate::stack::PackageId;

/// Asks a stack questions, and keeps the answers.
pub struct Inquiry<'a> {
    stack: &'a StackIndex<'a>,
    pub evidence: Evidence,
}

impl<'a> Inquiry<'a> {
    pub fn new(stack: &'a StackIndex<'a>) -> Self {
        Self {
            stack,
            evidence: Evidence::default(),
        }
    }

    pub fn ask(&mut self, id: PackageId, question: Question) -> Option<Answer> {
        let answer = question.ask(&self.stack.packages[id], self.stack.context.knowledge);
        let answers = self
            .evidence
            .answers
            .entry(self.stack.name(id).clone())
            .or_default();
        match &answer {
            Some(answer) => add_once(answers, (question, answer.clone())),
            None => self.evidence.is_open = true,
        }
        answer
    }

    pub fn suspect(&mut self, id: PackageId) {
        self.ask(id, Question::IsPresent);
        self.evidence.suspects.insert(self.stack.name(id).clone());
    }

    pub fn assume_no_other(
        &mut self,
        question: Question,
        except: impl IntoIterator<Item = PackageId>,
    ) {
        let except = except
            .into_iter()
            .map(|id| self.stack.name(id).clone())
            .collect();
        add_once(
            &mut self.evidence.assumptions,
            Assumption { question, except },
        );
    }

    /// Notes the accelerators on which something that holds on this one does not.
    pub fn ask_accelerator(&mut self, holds: impl Fn(Accelerator) -> bool) {
        let this_one = self.stack.context.accelerator.kind();
        let spared = Accelerator::kinds().filter(|kind| *kind != this_one && !holds(*kind));
        self.evidence.spared.extend(spared);
    }

    /// Asks the packages that are `owner`, or assumes that none comes.
    pub fn ask_owner(&mut self, owner: Owner, question: &Question) -> Vec<PackageId> {
        let (providers, context) = (self.stack.providers(owner), self.stack.context);
        providers
            .iter()
            .for_each(|id| drop(self.ask(*id, question.clone())));
        let project = context
            .knowledge
            .projects
            .project_of(owner, context.accelerator.cuda_major());
        if let Some(project) = project
            .filter(|_| providers.is_empty())
            .and_then(|project| package_name(&project).ok())
        {
            self.assume_no_other(Question::Requires(project), []);
        }
        providers
    }

    /// Why the root is opened and brings in `object`, which may have a `want`.
    pub fn why_loaded(&mut self, loading: &Loading, object: ObjectId, want: Option<&Missing>) {
        let (stack, root) = (self.stack, loading.root);
        self.why_opened(loading);
        let own = loading.library(object).filter(|id| {
            id.package == root.package && stack.wheel(root).certain.contains(&root.at)
        });
        let entry = own.zip(want).and_then(|(id, want)| {
            Entry::of(
                stack.wheel(root),
                root.at,
                id.at,
                want,
                stack.context.knowledge,
            )
        });
        self.ask(
            root.package,
            entry.map_or(Question::File, |entry| Question::Opens(Box::new(entry))),
        );
        self.suspect(root.package);
        let way: Vec<LibraryId> = loading
            .process
            .lineage(object)
            .filter_map(|object| loading.library(object))
            .collect();
        for pair in way.windows(2) {
            let (library, user) = (pair[0], pair[1]);
            let name = text::file_name(stack.path(library));
            for framework in stack.frameworks_for(root) {
                self.ask(framework, Question::LoadsAtImport(name.to_owned()));
            }
            if library.package != user.package {
                self.ask(library.package, Question::File);
                self.suspect(library.package);
                self.why_related(user.package, library.package);
            }
        }
    }

    /// Why the root is the wheel's choice on this accelerator, and is not dormant.
    fn why_opened(&mut self, loading: &Loading) {
        let (stack, root) = (self.stack, loading.root);
        let (wheel, projects) = (stack.wheel(root), &stack.context.knowledge.projects);
        let fitting = |kind| {
            wheel
                .group_of(root.at)
                .map(|group| group.fitting(&wheel.contents, kind))
        };
        let (now, may_be_spare) = (
            fitting(stack.context.accelerator),
            projects.may_have_twin(stack.name(root.package).as_str()),
        );
        self.ask_accelerator(|kind| {
            if wheel.runs_on(kind) {
                fitting(kind) == now
            } else {
                !may_be_spare
            }
        });
        if may_be_spare {
            self.ask(root.package, Question::Accelerators);
        }
        let profile = &wheel.contents.profiles[root.at];
        let needed = profile.unnamed_owners.iter().copied();
        let is_unowned = needed
            .filter(|owner| self.ask_owner(*owner, &Question::IsPresent).is_empty())
            .count()
            > 0;
        for need in loading
            .needs
            .iter()
            .filter(|_| is_unowned || !profile.is_entry())
        {
            // It counts only because of the other wheels that it loads.
            if let Some(other) = need
                .supply
                .library()
                .map(|id| id.package)
                .filter(|id| *id != need.from.package)
            {
                self.ask(
                    other,
                    if is_unowned {
                        Question::File
                    } else {
                        Question::Offers(need.soname.clone())
                    },
                );
                self.why_related(need.from.package, other);
            }
        }
    }

    /// The requirements that lead from one package to another, if any do.
    pub fn why_related(&mut self, from: PackageId, mut to: PackageId) {
        while let Some(step) = self
            .stack
            .dependencies(from)
            .iter()
            .find(|dependency| dependency.package == to)
        {
            self.ask(
                step.required_by,
                Question::Requires(self.stack.name(to).clone()),
            );
            to = step.required_by;
        }
    }

    /// Why nothing that the root can bring into scope defines a symbol. Mostly, nothing within its
    /// reach does. If something does and the loader passes it over, the very files matter.
    pub fn why_undefined(&mut self, loading: &Loading, symbol: &Symbol) {
        let (stack, root, knowledge) = (self.stack, loading.root, self.stack.context.knowledge);
        let own = SymbolScope::of(&stack.wheel(root).contents, &[root.at], symbol, knowledge);
        let owner = knowledge
            .projects
            .owner_of_symbol(&symbol.name)
            .filter(|_| symbol.version.is_none());
        let (at_import, mut asked) = (Question::AtImport(symbol.clone()), Vec::new());
        for owner in stack
            .wheel(root)
            .frameworks_for(root.at)
            .into_iter()
            .chain(owner)
        {
            asked.extend(
                self.ask_owner(owner, &at_import)
                    .into_iter()
                    .map(|id| (id, at_import.clone())),
            );
        }
        let (mut is_passed_over, mut next) = (own.defines, 0);
        self.follow(loading, root.package, &own, symbol, &mut asked);
        while let Some((id, question)) = asked.get(next).cloned() {
            if let Some(Answer::SymbolScope(reach)) = self.ask(id, question) {
                is_passed_over |= reach.defines;
                self.follow(loading, id, &reach, symbol, &mut asked);
            }
            next += 1;
        }
        for id in asked
            .into_iter()
            .map(|(id, _)| id)
            .chain([root.package])
            .filter(|_| is_passed_over)
        {
            self.ask(id, Question::File);
        }
    }

    /// Adds a question for each package that ships what `reach` needs.
    fn follow(
        &mut self,
        loading: &Loading,
        from: PackageId,
        reach: &SymbolScope,
        symbol: &Symbol,
        asked: &mut Vec<(PackageId, Question)>,
    ) {
        for soname in &reach.outside {
            let shippers = self.why_no_other_ships(soname, from);
            self.evidence.is_open |= loading
                .needs
                .iter()
                .any(|need| need.soname == *soname && need.supply == Supply::Unread);
            shippers.into_iter().for_each(|id| {
                add_once(
                    asked,
                    (id, Question::Behind(soname.clone(), symbol.clone())),
                )
            });
        }
    }

    /// The packages that `from` could get a soname from. The caller asks them.
    fn why_no_other_ships(&mut self, soname: &str, from: PackageId) -> Vec<PackageId> {
        let (stack, knowledge) = (self.stack, self.stack.context.knowledge);
        let others = stack
            .wheels()
            .filter(|(id, wheel)| *id != from && !wheel.contents.copies(soname).is_empty());
        let mut shippers: Vec<PackageId> = others.map(|(id, _)| id).collect();
        match knowledge.projects.owner_of_soname(soname) {
            Some(owner) => stack
                .providers(owner)
                .into_iter()
                .for_each(|id| add_once(&mut shippers, id)),
            None if knowledge.system.is_driver_library(soname) => {}
            None => {
                shippers.iter().for_each(|id| self.why_related(from, *id));
                self.assume_no_other(
                    Question::Ships(soname.to_owned()),
                    shippers.iter().copied().chain([from]),
                );
            }
        }
        shippers
    }

    /// Why no wheel gives `from` a soname.
    pub fn why_unsupplied(&mut self, loading: &Loading, from: LibraryId, soname: &str) {
        let (stack, projects) = (self.stack, &self.stack.context.knowledge.projects);
        let (owner, shippers) = (
            projects.owner_of_soname(soname),
            self.why_no_other_ships(soname, from.package),
        );
        let frameworks = [loading.root, from]
            .into_iter()
            .flat_map(|id| stack.frameworks_for(id));
        for id in shippers.into_iter().chain(frameworks) {
            // A wheel that has it out of the loader's sight may have it in sight in any other release.
            if self.ask(id, Question::Ships(soname.to_owned())) == Some(Answer::Yes) {
                self.ask(id, Question::File);
            }
        }
        if let Some(owner) =
            owner.filter(|owner| !owner.is_framework() && projects.cuda_major_of(soname).is_none())
        {
            // Another CUDA takes another project. One too old to have any is no way out, as it leaves all unchecked.
            let project = |kind: Accelerator| projects.project_of(owner, kind.cuda_major());
            let is_no_other = |kind| {
                project(kind).is_none() || project(kind) == project(stack.context.accelerator)
            };
            self.ask_accelerator(|kind| {
                is_no_other(kind) || !stack.wheel(loading.root).runs_on(kind)
            });
            self.ask(loading.root.package, Question::Accelerators);
            // The project of another CUDA has this soname too.
            let except = project(stack.context.accelerator)
                .and_then(|name| package_name(&name).ok())
                .into_iter()
                .collect();
            add_once(
                &mut self.evidence.assumptions,
                Assumption {
                    question: Question::Offers(soname.to_owned()),
                    except,
                },
            );
        }
        match supply(stack, from, soname) {
            Supply::AbsentProject(project) => drop(self.evidence.unless_with.insert(project)),
            Supply::NotShipped(id) => {
                self.ask(id, Question::Ships(soname.to_owned()));
                self.suspect(id);
                if owner.is_none() {
                    self.why_related(from.package, id);
                    self.assume_no_other(Question::Ships(soname.to_owned()), [id, from.package]);
                }
                if owner.is_none()
                    && !stack
                        .context
                        .witnessed
                        .contains(&(soname.to_owned(), stack.name(id).clone()))
                {
                    self.ask(
                        id,
                        Question::InPlaceOf(
                            soname.to_owned(),
                            stack.wheel(from).contents.searched_by(from.at),
                        ),
                    );
                }
            }
            _ => {}
        }
    }
}
