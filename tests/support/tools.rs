//! The real tools that `scripts/install-tools.sh` installs.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

pub fn folder() -> PathBuf {
    let folder = repository().join("target/tools");
    assert!(
        folder.join("installed.txt").is_file(),
        "the tests' tools are missing; run scripts/install-tools.sh"
    );
    folder
}

/// Such as `3.12`.
pub fn python_series() -> &'static str {
    static SERIES: LazyLock<String> = LazyLock::new(|| {
        let library = std::fs::read_dir(folder().join("lib"))
            .unwrap()
            .next()
            .unwrap()
            .unwrap();
        library.file_name().to_string_lossy().replace("python", "")
    });
    &SERIES
}

/// `nvcc` or `ptxas`.
pub fn cuda(program: &str) -> Command {
    Command::new(folder().join(format!(
        "lib/python{}/site-packages/nvidia/cu13/bin/{program}",
        python_series()
    )))
}

/// A library with one kernel, built by nvcc with these flags.
pub fn device_library(flags: &str) -> Vec<u8> {
    let work = tempfile::tempdir().unwrap();
    // The stand-ins let the library link and load without a CUDA runtime.
    let source = "__global__ void kernel(int *out) { *out = 1; }";
    let stand_ins = "RegisterFatBinary RegisterFatBinaryEnd UnregisterFatBinary RegisterFunction InitModule \
                     PopCallConfiguration GetKernel LaunchKernel";
    let stand_ins: String = stand_ins
        .split(' ')
        .map(|name| format!("long __cuda{name}() {{ return 0; }}\n"))
        .collect();
    std::fs::write(work.path().join("kernel.cu"), source).unwrap();
    std::fs::write(work.path().join("runtime.c"), stand_ins).unwrap();
    let mut nvcc = cuda("nvcc");
    nvcc.current_dir(&work)
        .args("-shared -Xcompiler -fPIC -cudart none kernel.cu runtime.c -o built".split(' '));
    let output = nvcc.args(flags.split_whitespace()).output().unwrap();
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    std::fs::read(work.path().join("built")).unwrap()
}

/// A library with one kernel for AMD's GPUs, built by Clang's HIP compiler with these flags.
pub fn hip_library(flags: &str) -> Vec<u8> {
    let work = tempfile::tempdir().unwrap();
    // The declarations and stand-ins take the place of ROCm's headers and runtime.
    let source = "struct dim3 { unsigned x, y, z; };
        extern \"C\" int hipLaunchKernel(const void *, dim3, dim3, void **, unsigned long, void *);
        __attribute__((global)) void kernel(int *out) { *out = 1; }";
    let stand_ins = "__hipRegisterFatBinary __hipUnregisterFatBinary __hipRegisterFunction __hipPopCallConfiguration hipLaunchKernel";
    let stand_ins: String = stand_ins
        .split(' ')
        .map(|name| format!("long {name}() {{ return 0; }}\n"))
        .collect();
    std::fs::write(work.path().join("kernel.hip"), source).unwrap();
    std::fs::write(work.path().join("runtime.c"), stand_ins).unwrap();
    let build = format!(
        "clang-19 -x hip -nogpulib -nogpuinc -fPIC {flags} -c kernel.hip; gcc -shared -fPIC kernel.o runtime.c -o built"
    );
    let output = Command::new("sh")
        .current_dir(&work)
        .args(["-ec", &build])
        .output()
        .unwrap();
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    std::fs::read(work.path().join("built")).unwrap()
}
