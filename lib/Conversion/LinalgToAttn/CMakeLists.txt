attn_compiler_sources(
  Functions.cpp
  Masks.cpp
  Pattern.cpp
  RaiseLinalgToAttn.cpp
  Tracer.cpp
)
