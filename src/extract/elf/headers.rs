//! The file header, and the program and section headers that it points to.

use std::ops::Range;

use object::LittleEndian as LE;
use object::elf::{self, FileHeader64, ProgramHeader64, SectionHeader64};

use super::image::{Image, Pattern, read_range, read_records, record_at, records, span};
use crate::base::error::{Error, Result};
use crate::base::text;

#[derive(Default)]
pub struct Headers {
    /// 0 for a 32-bit or big-endian file, of which nothing more is read.
    pub machine: u16,
    pub dynamic: Option<Range<u64>>,
    pub wants_executable_stack: bool,
    /// Each loaded segment's address and its place in the file.
    segments: Vec<(u64, Range<u64>)>,
    section_table: Range<u64>,
    section_names: usize,
}

#[derive(Clone)]
pub struct Section {
    pub kind: elf::SectionType,
    pub range: Range<u64>,
    pub link: u32,
    name: u32,
}

impl Headers {
    pub fn read(image: &mut dyn Image) -> Result<Option<Self>> {
        let length = image.size().min(size_of::<FileHeader64<LE>>() as u64);
        let start = read_range(image, 0..length)?;
        match start.strip_prefix(&elf::ELFMAG) {
            None => return Ok(None),
            Some([2, 1, ..]) => {}
            Some(_) => return Ok(Some(Self::default())),
        }
        let header: &FileHeader64<LE> = record_at(&start, 0)?;
        let table =
            |offset: u64, count: u16, record: usize| span(offset, u64::from(count) * record as u64);
        let mut headers = Self {
            machine: header.e_machine.get(LE).0,
            section_table: table(
                header.e_shoff.get(LE),
                header.e_shnum.get(LE),
                size_of::<SectionHeader64<LE>>(),
            ),
            section_names: header.e_shstrndx.get(LE).0.into(),
            // Without a word on the matter, x86-64 assumes an executable stack.
            wants_executable_stack: header.e_machine.get(LE) == elf::EM_X86_64,
            ..Self::default()
        };
        let programs = read_range(
            image,
            table(
                header.e_phoff.get(LE),
                header.e_phnum.get(LE),
                size_of::<ProgramHeader64<LE>>(),
            ),
        )?;
        for program in records::<ProgramHeader64<LE>>(&programs) {
            let in_file = span(program.p_offset.get(LE), program.p_filesz.get(LE));
            match program.p_type.get(LE) {
                elf::PT_LOAD => headers.segments.push((program.p_vaddr.get(LE), in_file)),
                elf::PT_DYNAMIC if header.e_type.get(LE) == elf::ET_DYN && !in_file.is_empty() => {
                    headers.dynamic = Some(in_file)
                }
                elf::PT_GNU_STACK => {
                    headers.wants_executable_stack = program.p_flags.get(LE).0 & elf::PF_X.0 != 0
                }
                _ => {}
            }
        }
        Ok(Some(headers))
    }

    /// The file's bytes from `address` to the end of its segment.
    pub fn locate(&self, address: u64) -> Result<Range<u64>> {
        let within = |(base, in_file): &(u64, Range<u64>)| {
            let start = in_file.start.checked_add(address.checked_sub(*base)?)?;
            in_file.contains(&start).then_some(start..in_file.end)
        };
        self.segments
            .iter()
            .rev()
            .find_map(within)
            .ok_or_else(|| Error::malformed("the dynamic section points outside every segment"))
    }

    /// `None` if there are none, or if they cost more than `budget` to reach.
    pub fn sections(&self, image: &mut dyn Image, budget: u64) -> Result<Option<Vec<Section>>> {
        if self.section_table.is_empty() || self.section_table.end > image.size() {
            return Ok(None);
        }
        // The tops of name, flags, address, offset, size, link, alignment and entry size.
        let high_bytes = [3..4, 12..16, 22..24, 29..32, 37..40, 42..44, 52..56, 60..64];
        // Flags and address; info, alignment and entry size.
        let pattern = Pattern::new(64, &high_bytes, &[8..24, 44..64]);
        let table = read_records(image, self.section_table.clone(), pattern, budget)?;
        let section = |header: &SectionHeader64<LE>| Section {
            kind: header.sh_type.get(LE),
            range: span(header.sh_offset.get(LE), header.sh_size.get(LE)),
            link: header.sh_link.get(LE),
            name: header.sh_name.get(LE),
        };
        Ok(table.map(|table| records(&table).iter().map(section).collect()))
    }

    pub fn named_sections(
        &self,
        image: &mut dyn Image,
        budget: u64,
    ) -> Result<Option<Vec<(String, Section)>>> {
        let sections = self.sections(image, budget)?.unwrap_or_default();
        let Some(names) = sections.get(self.section_names) else {
            return Ok(None);
        };
        let Some(names) = read_records(image, names.range.clone(), Pattern::default(), budget)?
        else {
            return Ok(None);
        };
        let name = |section: &Section| {
            let rest = names.get(section.name as usize..).unwrap_or_default();
            text::printable_bytes(
                rest[..rest.len().min(64)]
                    .split(|byte| *byte == 0)
                    .next()
                    .unwrap_or_default(),
            )
        };
        Ok(Some(
            sections
                .into_iter()
                .map(|section| (name(&section), section))
                .collect(),
        ))
    }
}
