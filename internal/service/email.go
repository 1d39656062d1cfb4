package service

// SendsEmail reports whether subscriptions' contact_emails receive email.
func (s *Service) SendsEmail() bool { return s.config.SendsEmail }
