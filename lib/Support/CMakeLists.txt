attn_compiler_sources(
  Expr.cpp
)
