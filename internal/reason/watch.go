package reason

// What the watch of a revision holds a roll for.
const (
	Relapse   Code = "Relapse"
	Bystander Code = "Bystander"
)
