package feeds

// PipelineSchema returns the JSON Schema of the definitions that this node takes.
func (s *Service) PipelineSchema() []byte { return s.cfg.Connectors.JSONSchema() }
