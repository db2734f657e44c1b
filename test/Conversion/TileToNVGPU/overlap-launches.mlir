// RUN: attn-opt %s --tile-overlap-launches | FileCheck %s

!cell = memref<i32>
!cells = memref<1xi32>

// CHECK-LABEL: tile.program @hopper
tile.program @hopper(%x: !cell, %y: !cell) attributes {target = "sm_90a"} {
  %n = tile.processor_count
  %view = memref.reinterpret_cast %y to offset: [0], sizes: [1], strides: [1] : !cell to !cells
  %c0 = arith.constant 0 : index

  // A synchronous launch waits too.
  // CHECK:      tile.launch "first"
  // CHECK-NEXT: ^bb0
  // CHECK-NEXT:   nvvm.griddepcontrol wait
  // CHECK-NEXT:   nvvm.griddepcontrol launch_dependents
  tile.launch "first" items %n schedule <rows = 16, columns = 16, synchronous = true> threads 32 {
  ^bb0(%i: i32):
    memref.store %i, %x[] : !cell
  }

  // CHECK:      tile.launch "beside"
  // CHECK:        scf.if
  // CHECK-NEXT:     nvvm.griddepcontrol wait
  // CHECK-NEXT:   }
  // CHECK-NEXT:   nvvm.griddepcontrol launch_dependents
  // CHECK-NEXT:   scf.if
  // CHECK-NEXT:     nvvm.griddepcontrol wait
  tile.launch "beside" items %n threads 32 {
  ^bb0(%i: i32):
    memref.store %i, %y[] : !cell
  }

  // CHECK:      tile.launch "third"
  // CHECK-NEXT: ^bb0
  // CHECK-NEXT:   nvvm.griddepcontrol wait
  tile.launch "third" items %n threads 32 {
  ^bb0(%i: i32):
    %old = memref.load %x[] : !cell
    memref.store %old, %view[%c0] : !cells
  }

  // A guard is read after the wait, and a view counts as its buffer.
  // CHECK:      tile.launch "guarded"
  // CHECK-NEXT: ^bb0
  // CHECK-NEXT:   nvvm.griddepcontrol wait
  // CHECK-NEXT:   nvvm.griddepcontrol launch_dependents
  // CHECK-NEXT:   memref.load
  tile.launch "guarded" items %n guard %y : !cell threads 32 {
  ^bb0(%i: i32):
  }
}

// CHECK-LABEL: tile.program @chain
tile.program @chain(%x: !cell, %y: !cell) attributes {target = "sm_90a"} {
  %n = tile.processor_count
  tile.launch "writer" items %n threads 32 {
  ^bb0(%i: i32):
    memref.store %i, %x[] : !cell
  }

  // The reader runs beside this launch, which first sees the writer end.
  // CHECK:      tile.launch "between"
  // CHECK:        %[[WAITS:.*]] = arith.ori
  // CHECK-NEXT:   scf.if %[[WAITS]]
  // CHECK-NEXT:     nvvm.griddepcontrol wait
  // CHECK-NEXT:   }
  // CHECK-NEXT:   nvvm.griddepcontrol launch_dependents
  // CHECK-NEXT:   memref.store
  tile.launch "between" items %n threads 32 {
  ^bb0(%i: i32):
    memref.store %i, %y[] : !cell
  }

  // CHECK:      tile.launch "reader"
  // CHECK:        nvvm.griddepcontrol launch_dependents
  // CHECK-NEXT:   scf.if
  tile.launch "reader" items %n threads 32 {
  ^bb0(%i: i32):
    %old = memref.load %x[] : !cell
  }
}

// CHECK-LABEL: tile.program @teams
tile.program @teams(%x: !cell) attributes {target = "sm_90a"} {
  %n = tile.processor_count
  tile.launch "first" items %n team 0 threads 32 {
  ^bb0(%i: i32):
    memref.store %i, %x[] : !cell
  }

  // CHECK:      tile.launch "mate"
  // CHECK:        nvvm.griddepcontrol launch_dependents
  // CHECK-NEXT:   scf.if
  tile.launch "mate" items %n team 0 threads 32 {
  ^bb0(%i: i32):
    memref.store %i, %x[] : !cell
  }

  // CHECK:      tile.launch "stranger"
  // CHECK-NEXT: ^bb0
  // CHECK-NEXT:   nvvm.griddepcontrol wait
  tile.launch "stranger" items %n team 1 threads 32 {
  ^bb0(%i: i32):
    memref.store %i, %x[] : !cell
  }
}

// CHECK-LABEL: tile.program @ampere
// CHECK-NOT:   griddepcontrol
tile.program @ampere(%x: !cell) attributes {target = "sm_80"} {
  %n = tile.processor_count
  tile.launch "first" items %n threads 32 {
  ^bb0(%i: i32):
    memref.store %i, %x[] : !cell
  }
}
