//! A GPU, known by its architecture.

use std::fmt;
use std::str::FromStr;

use crate::base::text::{self, written_as_string};
use crate::model::family::Family;
use crate::model::knowledge;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Gpu {
    /// A compute capability as NVIDIA numbers architectures: 120 is 12.0.
    Nvidia(u32),
    /// The number after `gfx`, read as hexadecimal.
    Amd(u32),
}

impl Gpu {
    pub fn family(self) -> Family {
        if matches!(self, Self::Nvidia(_)) {
            Family::Cuda
        } else {
            Family::Rocm
        }
    }

    /// Features such as `:xnack-` do not count.
    pub fn from_gfx(written: &str) -> Option<Self> {
        let number = written.split(':').next()?.strip_prefix("gfx")?;
        u32::from_str_radix(number, 16)
            .ok()
            .filter(|number| (0x600..0x2000).contains(number))
            .map(Self::Amd)
    }
}

fn products() -> impl Iterator<Item = (&'static str, Gpu)> + Clone {
    let known = knowledge::gpus();
    let nvidia = known
        .capabilities
        .iter()
        .map(|known| (&known.products, Gpu::Nvidia(known.sm)));
    let amd = known
        .amd
        .iter()
        .filter_map(|known| Some((&known.products, Gpu::from_gfx(&known.gfx)?)));
    nvidia
        .chain(amd)
        .flat_map(|(names, gpu)| names.iter().map(move |name| (name.as_str(), gpu)))
}

impl FromStr for Gpu {
    type Err = String;

    fn from_str(written: &str) -> Result<Self, String> {
        let by_number = from_capability(written)
            .map(Self::Nvidia)
            .or_else(|| Self::from_gfx(&written.trim().to_lowercase()));
        by_number.or_else(|| from_product(written)).ok_or_else(|| {
            let products = products().map(|(name, _)| name);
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
            format!("`{written}` is not a known GPU;{near} give its compute capability, like \"sm_90\" or \"9.0\", or for AMD one like \"gfx942\"")
        })
    }
}

fn from_capability(written: &str) -> Option<u32> {
    let lower = written.trim().to_lowercase();
    let number = lower
        .trim_start_matches("sm")
        .trim_start_matches("compute")
        .trim_start_matches(['_', '-']);
    let number = number.trim_end_matches(['a', 'f']);
    let capability = match number.split_once('.') {
        Some((major, minor)) if minor.len() == 1 => format!("{major}{minor}").parse().ok()?,
        _ => number.parse().ok()?,
    };
    (30..300).contains(&capability).then_some(capability)
}

/// The longest product whose words stand in `written`: "NVIDIA H100 80GB HBM3" is an H100.
fn from_product(written: &str) -> Option<Gpu> {
    let written = words(written);
    let known = products().map(|(name, gpu)| (words(name), gpu));
    let matching = known.filter(|(product, _)| {
        written
            .windows(product.len())
            .any(|window| window == product)
    });
    matching
        .max_by_key(|(product, _)| product.len())
        .map(|(_, gpu)| gpu)
}

fn words(name: &str) -> Vec<String> {
    let spaced = name
        .to_lowercase()
        .replace("rtx", "rtx ")
        .replace("gtx", "gtx ");
    let words = spaced
        .split(|c: char| !c.is_ascii_alphanumeric())
        .filter(|word| !word.is_empty());
    words
        .map(|word| word.trim_end_matches("ti").to_owned())
        .collect()
}

impl fmt::Display for Gpu {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Nvidia(sm) => write!(f, "sm_{sm}"),
            Self::Amd(gfx) => write!(f, "gfx{gfx:x}"),
        }
    }
}

written_as_string!(Gpu, { "type": ["string", "number"], "examples": ["H100", "sm_120", "12.0", "MI300X", "gfx1100"] });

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
            ("RTX 4090D", 89),
            ("RTX 5090 D", 120),
            ("RTX 6000D", 120),
            ("RTX A400", 86),
            ("RTX 5880 Ada", 89),
            ("NVIDIA L2", 89),
            ("sm_90a", 90),
            ("12.0", 120),
        ] {
            assert_eq!(written.parse(), Ok(Gpu::Nvidia(sm)), "{written}");
        }
        assert!(
            "RTX 6000".parse::<Gpu>().is_err(),
            "three generations share this name"
        );
    }
}
