// RUN: attn-opt %s --attn-check-target=target=sm_90a --split-input-file --verify-diagnostics

!t = tensor<?x?x?x8xf32>
func.func @f32(%q: !t, %k: !t, %v: !t) {
  %0:2 = attn.fwd %q, %k, %v : !t, !t, !t -> !t, tensor<?x?x?xf32>
  return
}

// -----

!t = tensor<?x?x?x513xf16>
func.func @head_size(%q: !t, %k: !t, %v: !t) {
  // expected-error @below {{q has head size 513, but at most 512 is supported}}
  %0:2 = attn.fwd %q, %k, %v : !t, !t, !t -> !t, tensor<?x?x?xf32>
  return
}

// -----

!t = tensor<?x?x?x8xf16>
func.func @id_width(%q: !t, %k: !t, %v: !t, %ids: tensor<?x?xi128>) {
  %m = attn.mask.segments %ids : tensor<?x?xi128>
  // expected-error @below {{segment_ids has elements of 'i128'}}
  %0:2 = attn.fwd %q, %k, %v mask(%m) : !t, !t, !t -> !t, tensor<?x?x?xf32>
  return
}

// -----

!t = tensor<?x?x?x8xf16>
!k = tensor<?x5x?x8xf16>
func.func @id_length(%q: !t, %k: !k, %v: !t, %ids: tensor<?x4xi32>) {
  %m = attn.mask.segments %ids : tensor<?x4xi32>
  // expected-error @below {{segment_ids has length 4, but k has 5}}
  %0:2 = attn.fwd %q, %k, %v mask(%m) : !t, !k, !t -> !t, tensor<?x?x?xf32>
  return
}

// -----

!q = tensor<?x4x?x8xf16>
!k = tensor<?x5x?x8xf16>
!t = tensor<?x?x?x8xf16>
func.func @no_corner(%q: !q, %k: !k, %v: !t) {
  %m = attn.mask.causal
  // expected-error @below {{q has length 4 and k has 5, so a causal or window mask needs a corner: top_left or bottom_right}}
  %0:2 = attn.fwd %q, %k, %v mask(%m) : !q, !k, !t -> !t, tensor<?x?x?xf32>
  return
}

// -----

!t = tensor<?x?x?x8xf16>
func.func @no_corner_of_segments(%q: !t, %k: !t, %v: !t, %a: tensor<?xi32>, %b: tensor<?xi32>) {
  %causal = attn.mask.causal
  %offsets = attn.mask.offsets %a, %b : tensor<?xi32>, tensor<?xi32>
  %m = attn.mask.and %causal, %offsets
  // expected-error @below {{has separate offsets for queries and keys, so a causal or window mask needs a corner}}
  %0:2 = attn.fwd %q, %k, %v mask(%m) : !t, !t, !t -> !t, tensor<?x?x?xf32>
  return
}

// -----

!t = tensor<?x?x?x8xf16>
func.func @both_corners(%q: !t, %k: !t, %v: !t) {
  %causal = attn.mask.causal from top_left
  // expected-note @below {{the mask comes from here}}
  %window = attn.mask.window left(1) from bottom_right
  %m = attn.mask.and %causal, %window
  // expected-error @below {{has masks from both corners}}
  %0:2 = attn.fwd %q, %k, %v mask(%m) : !t, !t, !t -> !t, tensor<?x?x?xf32>
  return
}

// -----

!t = tensor<?x?x?x8xf16>
func.func @two_sets_of_ids(%q: !t, %k: !t, %v: !t, %a: tensor<?x?xi8>, %b: tensor<?x?xi8>) {
  %first = attn.mask.segments %a : tensor<?x?xi8>
  // expected-note @below {{the mask comes from here}}
  %second = attn.mask.segments %b : tensor<?x?xi8>
  %m = attn.mask.and %first, %second
  // expected-error @below {{has more than one 'attn.mask.segments'}}
  %0:2 = attn.fwd %q, %k, %v mask(%m) : !t, !t, !t -> !t, tensor<?x?x?xf32>
  return
}

// -----

!t = tensor<?x?x?x8xf16>
func.func @positions_in_segments(%q: !t, %k: !t, %v: !t, %a: tensor<?xi32>, %i: index) {
  %m = attn.mask.offsets %a : tensor<?xi32>
  // expected-error @below {{has both positions and 'attn.mask.offsets'}}
  %0:2 = attn.fwd %q, %k, %v mask(%m) positions(%i, %i) : !t, !t, !t -> !t, tensor<?x?x?xf32>
  return
}

// -----

!t = tensor<?x?x?x8xf16>
// expected-note @below {{the mask comes from here}}
func.func @opaque_mask(%q: !t, %k: !t, %v: !t, %m: !attn.mask) {
  // expected-error @below {{needs a mask that comes straight from 'attn.mask' ops}}
  %0:2 = attn.fwd %q, %k, %v mask(%m) : !t, !t, !t -> !t, tensor<?x?x?xf32>
  return
}
