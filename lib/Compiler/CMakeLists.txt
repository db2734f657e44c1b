add_attn_library(AttnCompiler
  Call.cpp
  CallBuilder.cpp
  CallFunctions.cpp
  CallQuantization.cpp
  CallSignature.cpp
  Compiler.cpp
  Source.cpp

  LINKS
  AttnPipelines
  AttnTranslation
)
