// Package roller is the loop: observe, plan, act, report.
//
// Nothing waits inside a pass: a drain is a state in the journal, which later passes advance. A cordon, a raise or a
// termination needs a fresh read, so the plan asks for one, and the loop reads and plans again. Groups act side by
// side, and a failed call backs off its own group only. A pass in which nothing changed writes nothing. Orders are read
// from the API server before each batch of evictions, so only a batch on its way can follow a pause.
//
// Intent is written before each action, and live state outranks the journal:
//
//   - A journal that is deleted, corrupt or overwritten with an earlier one is restored from memory. After a restart it
//     is rebuilt from the nodes' marks, and a halt from the history. No step survives that.
//   - A journal of a newer format is left alone, and its group with it. So are marks that are newer or corrupt.
//   - Orders that are not understood pause every group, since one of them may be a pause.
//   - A group that is deleted, or dropped from the settings, has its roll undone and its journal removed.
//   - A new leader rewrites each journal before it acts, which voids the version that its predecessor holds.
//   - For a minute after the API server has failed to answer, no timeout halts anything, since the view may be stale.
//
// A dry run makes the same plan, and takes no Lease, writes nothing, and sends no Event or notification.
package roller
