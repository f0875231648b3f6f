//! The names that wheels give their private copies of libraries.

/// `libcudart.so.11.0` for `libcudart-d0da41ae.so.11.0` or `libcudart.d0da41ae.so.11.0`.
pub fn original_name(soname: &str) -> Option<String> {
    let (renamed, suffix) = soname.split_once(".so")?;
    let (name, hash) = renamed.rsplit_once(['-', '.'])?;
    (hash.len() == 8 && hash.chars().all(|c| c.is_ascii_hexdigit()))
        .then(|| format!("{name}.so{suffix}"))
}

/// Whether both are private copies of one library.
pub fn are_builds_of_one(a: &str, b: &str) -> bool {
    let stem = |soname| original_name(soname).map(|name| crate::base::text::stem(&name).to_owned());
    stem(a).is_some() && stem(a) == stem(b)
}
