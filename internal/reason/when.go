package reason

// When a node goes, and with what room.
const (
	// OwnerHold is a pod's or a namespace's own window or hold.
	OwnerHold      Code = "OwnerHold"
	DeadlineMissed Code = "DeadlineMissed"
	// Refilling waits for the node that replaces one which went without a surge.
	Refilling         Code = "Refilling"
	RefilledElsewhere Code = "RefilledElsewhere"
)
