"""Which reduced precisions this CPU supports."""

import torch


def is_fast(dtype: torch.dtype) -> bool:
    """Whether this CPU multiplies bfloat16, or converts float16, natively. Emulated, they are slower than float32."""
    capabilities = torch.cpu.get_capabilities()
    if dtype == torch.float16:
        return bool(capabilities.get("avx2"))
    in_use = torch.backends.cpu.get_cpu_capability() == "AVX512"  # ATEN_CPU_CAPABILITY can turn it off
    native = capabilities.get("avx512_bf16") or capabilities.get("amx_bf16")
    return bool(native) and in_use and torch.backends.mkldnn.is_available()
