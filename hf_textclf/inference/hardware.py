import torch


def has_fast_bfloat16() -> bool:
    """Whether this CPU multiplies bfloat16 itself. Where it is emulated, it is slower than float32."""
    capabilities = torch.cpu.get_capabilities()
    native = capabilities.get("avx512_bf16") or capabilities.get("amx_bf16")
    return bool(native) and torch.backends.mkldnn.is_available()
