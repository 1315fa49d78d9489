package reason

// Resized warns that someone has changed a group's size in mid-roll, and that the larger of two readings is taken.
const Resized Code = "Resized"
