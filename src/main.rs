// A warm run is mostly allocation and page faults, and a cold one has dozens of threads.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    stacklock::run_cli()
}
