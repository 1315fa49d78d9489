package reason

const (
	// LastInZone blocks the only node from which a bound volume can be reached.
	LastInZone Code = "LastInZone"
	// LongShutdown is the wait for a pod that has been shutting down for long, within its grace period.
	LongShutdown Code = "LongShutdown"
	// BadAnnotation warns of a pod's annotation that cannot be read, and so is taken for a refusal.
	BadAnnotation Code = "BadAnnotation"
)
