//! The GPU code that a build asked nvcc for, where its wheel records the flags.

use crate::model::device::{ArchSuffix, Code, Coverage, Form};

/// Flags tell neither the PTX version nor the compression, so the result is on the generous side.
pub fn coverage_by_flags(text: &str) -> Coverage {
    let lists = text
        .split("code=")
        .skip(1)
        .filter_map(|rest| rest.split([';', ' ', '\n']).next());
    let code = lists
        .flat_map(|list| list.split(|c: char| !c.is_ascii_alphanumeric() && c != '_'))
        .filter_map(code);
    Coverage {
        code: code.collect(),
        is_complete: true,
        ..Coverage::default()
    }
}

fn code(name: &str) -> Option<Code> {
    let (form, arch) = match name.split_once('_')? {
        ("sm", arch) => (Form::Cubin, arch),
        ("compute", arch) => (Form::Ptx { isa: (0, 0) }, arch),
        (_, arch) => (Form::Other, arch),
    };
    let (arch, suffix) = match arch.split_at_checked(arch.len().checked_sub(1)?)? {
        (number, "a") => (number, ArchSuffix::Specific),
        (number, "f") => (number, ArchSuffix::Family),
        _ => (arch, ArchSuffix::Plain),
    };
    Some(Code {
        form,
        arch: arch.parse().ok()?,
        suffix,
        is_zstd: false,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_spelling_of_gencode() {
        let flags = r#"#define FLAGS "-gencode;arch=compute_50,code=sm_50;-gencode;arch=compute_90a,code=[sm_90a,compute_90]""#;
        let coverage = coverage_by_flags(flags);
        assert_eq!(
            coverage.architectures(Form::is_compiled),
            ["sm_50", "sm_90a"]
        );
        assert_eq!(
            coverage.architectures(|form| !form.is_compiled()),
            ["sm_90"]
        );
    }
}
