"""Has FlashInfer build one of its modules, and Triton compile a kernel, both for an H100."""

import flashinfer.norm
import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource


@triton.jit
def fill(out: tl.pointer_type) -> None:
    tl.store(out + tl.arange(0, 32), 1.0)


module = flashinfer.norm.gen_norm_module()
module.build_and_load()
print("FlashInfer built", "sm_90a" in module.ninja_path.read_text())
kernel = triton.compile(ASTSource(fill, {"out": "*fp32"}), target=GPUTarget("cuda", 90, 32))
print("Triton built", len(kernel.asm["cubin"]) > 0)
