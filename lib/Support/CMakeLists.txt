attn_compiler_sources(
  Expr.cpp
  Float8.cpp
)
