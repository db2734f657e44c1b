//===- tidy-scope.cpp - Keeps clang-tidy out of upstream headers ----------===//
//
// Many checks walk the whole translation unit, and only then discard what they
// found in system headers. With MLIR's headers, that is nine tenths of the
// time. This plugin, which tidy.py builds, narrows their walk as clangd does.
//
//===----------------------------------------------------------------------===//

#include "clang/AST/ASTConsumer.h"
#include "clang/AST/ASTContext.h"
#include "clang/Basic/SourceManager.h"
#include "clang/Frontend/FrontendPluginRegistry.h"

using namespace clang;

namespace {
struct NarrowScope : ASTConsumer {
  void HandleTranslationUnit(ASTContext &context) override {
    std::vector<Decl *> own;
    // The precompiled header's declarations stay unloaded.
    for (Decl *decl : context.getTranslationUnitDecl()->noload_decls())
      if (SourceLocation loc = decl->getLocation();
          loc.isValid() && !context.getSourceManager().isInSystemHeader(loc))
        own.push_back(decl);
    context.setTraversalScope(own);
  }
};

struct NarrowScopeAction : PluginASTAction {
  std::unique_ptr<ASTConsumer> CreateASTConsumer(CompilerInstance &,
                                                 StringRef) override {
    return std::make_unique<NarrowScope>();
  }
  bool ParseArgs(const CompilerInstance &,
                 const std::vector<std::string> &) override {
    return true;
  }
  ActionType getActionType() override { return AddBeforeMainAction; }
};
} // namespace

static FrontendPluginRegistry::Add<NarrowScopeAction>
    registration("narrow-scope", "Skips declarations in system headers");
