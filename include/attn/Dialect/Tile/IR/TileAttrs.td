//===- TileAttrs.td - Schedules and layouts ----------------*- tablegen -*-===//

#ifndef ATTN_DIALECT_TILE_IR_TILEATTRS_TD
#define ATTN_DIALECT_TILE_IR_TILEATTRS_TD

include "attn/Dialect/Tile/IR/TileBase.td"

class Tile_Attr<string name, string attrMnemonic>
    : AttrDef<Tile_Dialect, name> {
  let mnemonic = attrMnemonic;
}

class Tile_Count<string value> : DefaultValuedParameter<"int64_t", value>;
def Tile_Switch : DefaultValuedParameter<"bool", "false">;

def Tile_ScheduleAttr : Tile_Attr<"Schedule", "schedule"> {
  let summary = "Every tunable choice about one kernel";
  let description = [{
    A work item keeps `rows` rows of some operands resident, and streams the
    others past them, `columns` at a step.

    | Field | Meaning |
    |---|---|
    | `rows`, `columns` | Tile sizes |
    | `depth_multiple` | Contraction depths are padded to a multiple of this |
    | `reverse` | An item takes its steps from last to first |
    | `set_kib` | Items that stream so much data are handed out together |
    | `synchronous` | Each warp is a group, and waits for its own products |
    | `groups` | Groups of warps that share an item's tiles |
    | `stages` | Buffers for each streamed operand |
    | `exchange_stages` | Buffers for each tile that the groups exchange |
    | `prefetched` | Resident operands with a second buffer, for the next item |
    | `in_registers` | Resident operands that are held in registers |
    | `rotate` | If not 0, a step's last product follows so many of the next step's |
    | `turns` | The groups issue their products in turn |
    | `store_panels` | On-chip panels through which each warp stores a tile |
    | `bulk_sums` | The copy engine adds to shared sums too, through those panels |
    | `guess` | A step first tries the scale of the steps before it, and is redone if that fails |
    | `lead` | An accumulated product starts ahead of so many of those before it |
    | `loader_registers` | What each thread of the loading role keeps |
    | `least_reach` | If rows meet fewer columns than this on average, other kernels do the work |
    | `unbuffered` | Streamed operands, counted from the last, that have one stage only |
    | `blocks` | Persistent blocks that share each processor |
    | `folds` | What a step adds to each column of a product enters as further depth |
  }];
  let parameters = (ins
    "int64_t":$rows,
    "int64_t":$columns,
    Tile_Count<"16">:$depth_multiple,
    Tile_Switch:$reverse,
    Tile_Count<"8192">:$set_kib,
    Tile_Switch:$synchronous,
    Tile_Count<"1">:$groups,
    Tile_Count<"2">:$stages,
    Tile_Count<"2">:$exchange_stages,
    Tile_Count<"0">:$prefetched,
    Tile_Count<"0">:$in_registers,
    Tile_Count<"0">:$rotate,
    Tile_Switch:$turns,
    Tile_Count<"0">:$store_panels,
    Tile_Switch:$bulk_sums,
    Tile_Switch:$guess,
    Tile_Count<"0">:$lead,
    Tile_Count<"24">:$loader_registers,
    Tile_Count<"0">:$least_reach,
    Tile_Count<"0">:$unbuffered,
    Tile_Count<"1">:$blocks,
    Tile_Switch:$folds
  );
  let assemblyFormat = "`<` struct(params) `>`";
  let genVerifyDecl = 1;
}

def Tile_LayoutAttr : Tile_Attr<"Layout", "layout"> {
  let summary = "Which thread holds which element of a tile";
  let description = [{
    Wraps a `Layout`. Each dimension is a list of digits, the most significant
    first, written `size unit stride`:

    ```mlir
    #tile.layout<[4 warp 1, 2 reg 2, 8 lane 4], [8 reg 4, 4 lane 1, 2 reg 1]>
    ```
  }];
  let parameters = (ins AttrParameter<"Layout", "", "const Layout &">:$value);
  let hasCustomAssemblyFormat = 1;
}

#endif // ATTN_DIALECT_TILE_IR_TILEATTRS_TD
