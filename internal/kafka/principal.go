package kafka

// FindPrincipal returns the name under which clients authenticate: the SASL user name, or else the subject of the TLS
// client certificate. It returns "" if the settings have neither. A broker may map the name to another principal.
func (c *Cluster) FindPrincipal() string {
	if c.settings.SASL.Mechanism != "" {
		return c.settings.SASL.Username
	}
	tlsConfig, err := loadTLSConfig(c.settings.TLS)
	if err != nil || len(tlsConfig.Certificates) == 0 || tlsConfig.Certificates[0].Leaf == nil {
		return ""
	}
	return tlsConfig.Certificates[0].Leaf.Subject.String()
}
