package room

// AccountVisitor returns the name under which an account holds its place and its session in
// a room that requires a login.
func AccountVisitor(room, account string) string { return accountID(room, account).String() }
