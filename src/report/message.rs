//! Text for the user, sorted by when and where it is shown.

pub enum Message {
    /// On stdout, even with `--quiet`.
    Result(String),
    /// On stdout, though it only confirms what the exit status says. `--quiet` drops it.
    Confirmation(String),
    /// On stderr, unless `--quiet`.
    Status(String),
    /// On stderr, with `--verbose`.
    Detail(String),
    /// On stderr, even with `--quiet`.
    Alert(String),
}
