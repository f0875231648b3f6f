//! Addresses that stay one word in any export.

use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};

/// What a requirements file would read as a separator, an option, a comment or a variable.
const UNSAFE_IN_REQUIREMENTS: &AsciiSet =
    &CONTROLS.add(b' ').add(b'"').add(b'\'').add(b'#').add(b'$').add(b';').add(b'\\').add(b'`').add(b'{').add(b'}');

pub fn encode(url: &url::Url) -> String {
    let mut url = url.clone();
    url.set_fragment(None);
    utf8_percent_encode(url.as_str(), UNSAFE_IN_REQUIREMENTS).to_string()
}
