package config

// A connection must show the certificate and the password that are in their files now. A
// reload cannot see to that, since it may be refused for a mistake elsewhere.
// So each new connection reads these files again.

// rereader returns a loader for the files that the configuration at path names.
func rereader(path string) *loader { return &loader{document: newDocument(path), read: Read} }

// Renewed returns the settings with the passwords and certificates that their files hold now.
// It returns r itself if one cannot be used, as when half of a renewal has been written.
func (r *Redis) Renewed() *Redis {
	l, next := rereader(r.source), *r
	l.readRedisSecrets("redis", &next)
	if len(l.mistakes) > 0 {
		return r
	}
	return &next
}

// Renewed returns the settings with the password and certificates that their files hold now.
// It returns k itself if one cannot be used, as when half of a renewal has been written.
func (k *Kafka) Renewed() *Kafka {
	l, next := rereader(k.source), *k
	if k.SASL != nil {
		next.SASL = new(*k.SASL)
	}
	l.readKafkaSecrets(&next)
	if len(l.mistakes) > 0 {
		return k
	}
	return &next
}
