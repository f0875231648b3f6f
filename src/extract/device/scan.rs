//! Looks through a library for GPU code, and stops as soon as the question is answered.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::{ControlFlow, Range};

use super::bundle;
use super::fatbin::{self, FatEntry, Scanner};
use crate::base::error::{Kind, Result};
use crate::base::limits;
use crate::extract::elf::{self, Image};
use crate::model::device::{Code, Coverage, Form};

/// Where in `.nv_fatbin` to glimpse, and how many compressed bytes, before streaming it.
const SAMPLES: [(f64, u64); 5] = [
    (0.5, 384 << 10),
    (0.8, 384 << 10),
    (0.25, 768 << 10),
    (0.95, 1 << 20),
    (0.65, 2 << 20),
];

const MOST_FURTHER_SAMPLES: usize = 20;
const CHEAP_BYTES: u64 = 4 << 20;
/// After this many samples without GPU code, the sections' names are worth more than `CHEAP_BYTES`.
const BLIND_SAMPLES: usize = 3;

struct Places {
    loadable: Range<u64>,
    /// Input to the device linker, which lists architectures that the linked code may lack.
    unlinked: Option<Range<u64>>,
    /// Whether the code is AMD's. Unknown without the sections' names.
    is_amds: Option<bool>,
}

impl Places {
    fn is_unlinked(&self, entry: &FatEntry) -> bool {
        self.unlinked
            .as_ref()
            .is_some_and(|unlinked| unlinked.contains(&entry.payload.start))
    }
}

/// One usable entry proves presence, so the scan ends once `is_enough` holds. Only absence reads everything.
pub fn scan(image: &mut dyn Image, is_enough: impl Fn(&Coverage) -> bool) -> Result<Coverage> {
    if let Some(places) =
        find_places(image, CHEAP_BYTES)?.filter(|places| places.is_amds != Some(true))
    {
        let coverage = sample(image, places, &is_enough)?;
        if is_enough(&coverage) {
            return Ok(coverage);
        }
    }
    scan_in_order(image, is_enough)
}

pub fn scan_whole(image: &mut dyn Image) -> Result<Coverage> {
    scan_in_order(image, |_| false)
}

fn sample(
    image: &mut dyn Image,
    mut places: Places,
    is_enough: impl Fn(&Coverage) -> bool,
) -> Result<Coverage> {
    let (mut coverage, mut sightings, mut fruitful) =
        (Coverage::default(), BTreeMap::<Code, usize>::new(), 0);
    // The golden ratio spreads any number of samples evenly. They end where streaming would cost little more.
    let more = (1..=MOST_FURTHER_SAMPLES).map(|turn| ((turn as f64 * 0.618_034).fract(), 1 << 20));
    let affordable = (image.cost(&(0..image.size() / 2)) / (6 << 20)) as usize;
    for (taken, (position, length)) in SAMPLES.into_iter().chain(more.take(affordable)).enumerate()
    {
        if taken == BLIND_SAMPLES && fruitful == 0 && places.is_amds.is_none() {
            let named =
                find_places_at_some_cost(image)?.filter(|places| places.is_amds != Some(true));
            let Some(named) = named else { break };
            places = named;
        }
        let offset = places.loadable.start as f64
            + (places.loadable.end - places.loadable.start) as f64 * position;
        let Some((first, second)) = image.sample(offset / image.size() as f64, length)? else {
            break;
        };
        let found: BTreeSet<Code> = fatbin::code_in_sample(&first, &second).collect();
        found
            .iter()
            .for_each(|code| *sightings.entry(*code).or_default() += 1);
        fruitful += usize::from(!found.is_empty());
        // A sample does not know its offset, so it could be from the unlinked section.
        if places.unlinked.is_some() {
            &mut coverage.unlinked
        } else {
            &mut coverage.code
        }
        .extend(found);
        // While some code has been seen only once, more samples would likely show other code still.
        let has_settled = taken + 1 >= SAMPLES.len()
            && fruitful >= 4
            && sightings.values().all(|count| *count > 1);
        coverage.is_uniform = has_settled && places.unlinked.is_none();
        if is_enough(&coverage) {
            break;
        }
    }
    Ok(coverage)
}

fn scan_in_order(image: &mut dyn Image, is_enough: impl Fn(&Coverage) -> bool) -> Result<Coverage> {
    let mut coverage = Coverage::default();
    let Some(places) = find_places_at_some_cost(image)? else {
        return Ok(Coverage {
            is_complete: true,
            ..coverage
        });
    };
    if places.is_amds == Some(true) {
        return scan_bundles(image, places.loadable, is_enough);
    }
    let stopped = for_each_entry(image, |entry| {
        let is_unlinked = places.is_unlinked(&entry);
        let seen = if is_unlinked {
            &mut coverage.unlinked
        } else {
            &mut coverage.code
        };
        if seen.insert(entry.code) && is_enough(&coverage) {
            ControlFlow::Break(())
        } else {
            ControlFlow::Continue(())
        }
    })?;
    if coverage.code.is_empty() && coverage.unlinked.is_empty() && places.is_amds.is_none() {
        return scan_bundles(image, places.loadable, is_enough);
    }
    Ok(Coverage {
        is_complete: stopped.is_continue(),
        ..coverage
    })
}

fn scan_bundles(
    image: &mut dyn Image,
    section: Range<u64>,
    is_enough: impl Fn(&Coverage) -> bool,
) -> Result<Coverage> {
    let (mut scanner, mut coverage, end) = (
        bundle::Scanner::default(),
        Coverage::default(),
        section.end.min(image.size()),
    );
    image.stream(section.start.min(end)..end, &mut |offset, piece| {
        coverage.is_complete = offset + piece.len() as u64 == end;
        coverage
            .code
            .extend(scanner.feed(piece, coverage.is_complete));
        if is_enough(&coverage) {
            ControlFlow::Break(())
        } else {
            ControlFlow::Continue(())
        }
    })?;
    Ok(coverage)
}

/// Passes the text of each PTX entry to `visit`.
pub fn embedded_ptx(image: &mut dyn Image, mut visit: impl FnMut(&[u8])) -> Result<()> {
    let Some(places) = find_places(image, CHEAP_BYTES)? else {
        return Ok(());
    };
    let mut entries = Vec::new();
    let _ = for_each_entry(image, |entry| {
        if matches!(entry.code.form, Form::Ptx { .. })
            && !places.is_unlinked(&entry)
            && !entry.payload.is_empty()
        {
            entries.push(entry);
        }
        ControlFlow::Continue(())
    })?;
    let size = image.size();
    for entry in entries.iter().filter(|entry| entry.payload.end <= size) {
        limits::check(
            entry.payload.end - entry.payload.start,
            limits::PTX_BYTES,
            "bytes of PTX",
        )?;
        let payload = image
            .read(std::slice::from_ref(&entry.payload))?
            .pop()
            .unwrap_or_default();
        visit(&entry.unpack(&payload).unwrap_or_default());
    }
    Ok(())
}

/// Section names may lie behind a large string table, but without them all must be read.
fn find_places_at_some_cost(image: &mut dyn Image) -> Result<Option<Places>> {
    let budget = (image.cost(&(0..image.size())) / 3).max(CHEAP_BYTES);
    find_places(image, budget)
}

/// `None` if there is no GPU code. Where the sections cost more than `budget` to read, it may be anywhere.
fn find_places(image: &mut dyn Image, budget: u64) -> Result<Option<Places>> {
    let sections = match elf::read_sections(image, budget) {
        Err(error) if error.is(Kind::Malformed) => None,
        sections => sections?,
    };
    let Some(sections) = sections else {
        return Ok(Some(Places {
            loadable: 0..image.size(),
            unlinked: None,
            is_amds: None,
        }));
    };
    let find = |wanted: &str| {
        sections
            .iter()
            .find(|(name, section)| name == wanted && !section.range.is_empty())
            .map(|(_, section)| section.range.clone())
    };
    let nvidias = find(elf::CUDA_SECTION).map(|loadable| Places {
        loadable,
        unlinked: find("__nv_relfatbin"),
        is_amds: Some(false),
    });
    Ok(nvidias.or_else(|| {
        find(elf::HIP_SECTION).map(|loadable| Places {
            loadable,
            unlinked: None,
            is_amds: Some(true),
        })
    }))
}

/// Covers the whole file: cuBLASLt keeps loadable containers outside `.nv_fatbin` too.
fn for_each_entry(
    image: &mut dyn Image,
    mut visit: impl FnMut(FatEntry) -> ControlFlow<()>,
) -> Result<ControlFlow<()>> {
    let (mut scanner, mut flow) = (Scanner::default(), ControlFlow::Continue(()));
    image.stream(0..image.size(), &mut |offset, piece| {
        scanner.feed(offset, piece, |entry| {
            if flow.is_continue() {
                flow = visit(entry);
            }
        });
        flow
    })?;
    Ok(flow)
}
