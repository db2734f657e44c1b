attn_compiler_sources(
  Masks.cpp
  Pattern.cpp
  RaiseLinalgToAttn.cpp
  Tracer.cpp
)
