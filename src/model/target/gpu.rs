//! A GPU, known by its compute capability.

use std::fmt;
use std::str::FromStr;

use crate::base::text::{self, written_as_string};
use crate::model::knowledge;

/// A compute capability as NVIDIA numbers architectures: 120 is 12.0.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Gpu(pub u32);

impl FromStr for Gpu {
    type Err = String;

    fn from_str(written: &str) -> Result<Self, String> {
        from_capability(written).or_else(|| from_product(written)).map(Self).ok_or_else(|| {
            let products = knowledge::gpus().capabilities.iter().flat_map(|known| &known.products);
            let products = products.map(String::as_str);
            let has_its_words = |product: &&str| words(written).iter().all(|word| words(product).contains(word));
            let mut near: Vec<&str> = products.clone().filter(has_its_words).take(4).collect();
            // Another model number may well be another architecture.
            let has_its_numbers = |product: &&str| text::numbers(product) == text::numbers(written);
            near.extend(text::closest(written, products.filter(has_its_numbers)).filter(|_| near.is_empty()));
            let near = if near.is_empty() {
                String::new()
            } else {
                format!(" did you mean \"{}\"? Otherwise", near.join("\" or \""))
            };
            format!("`{written}` is not a known GPU;{near} give its compute capability, like \"sm_90\" or \"9.0\"")
        })
    }
}

fn from_capability(written: &str) -> Option<u32> {
    let lower = written.trim().to_lowercase();
    let number = lower.trim_start_matches("sm").trim_start_matches("compute").trim_start_matches(['_', '-']);
    let number = number.trim_end_matches(['a', 'f']);
    let capability = match number.split_once('.') {
        Some((major, minor)) if minor.len() == 1 => format!("{major}{minor}").parse().ok()?,
        _ => number.parse().ok()?,
    };
    (30..300).contains(&capability).then_some(capability)
}

/// The longest product whose words stand in `written`: "NVIDIA H100 80GB HBM3" is an H100.
fn from_product(written: &str) -> Option<u32> {
    let written = words(written);
    let known = knowledge::gpus()
        .capabilities
        .iter()
        .flat_map(|known| known.products.iter().map(|name| (words(name), known.sm)));
    let matching = known.filter(|(product, _)| written.windows(product.len()).any(|window| window == product));
    matching.max_by_key(|(product, _)| product.len()).map(|(_, sm)| sm)
}

fn words(name: &str) -> Vec<String> {
    let spaced = name.to_lowercase().replace("rtx", "rtx ").replace("gtx", "gtx ");
    let words = spaced.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    words.map(|word| word.trim_end_matches("ti").to_owned()).collect()
}

impl fmt::Display for Gpu {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "sm_{}", self.0)
    }
}

written_as_string!(Gpu, { "type": ["string", "number"], "examples": ["H100", "sm_120", "12.0"] });

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn products_and_capabilities() {
        for (written, sm) in [
            ("RTX PRO 6000 Blackwell", 120),
            ("NVIDIA H100 80GB HBM3", 90),
            ("NVIDIA A100-SXM4-40GB", 80),
            ("GTX 1080 Ti", 61),
            ("rtx4090", 89),
            ("Quadro RTX 6000", 75),
            ("RTX 6000 Ada Generation", 89),
            ("RTX A6000", 86),
            ("Tesla T4", 75),
            ("sm_90a", 90),
            ("12.0", 120),
        ] {
            assert_eq!(written.parse(), Ok(Gpu(sm)), "{written}");
        }
        assert!("RTX 6000".parse::<Gpu>().is_err(), "three generations share this name");
    }
}
