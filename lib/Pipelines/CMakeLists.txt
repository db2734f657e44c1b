attn_compiler_sources(
  Registration.cpp
)
