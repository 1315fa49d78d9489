package reason

// What an operator wrote, and probably did not mean.
const (
	MisspeltSetting Code = "MisspeltSetting"
	AgeTooShort     Code = "AgeTooShort"
	WindowTooShort  Code = "WindowTooShort"
	BadOrder        Code = "BadOrder"
)
