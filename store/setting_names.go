package store

import (
	"errors"

	"github.com/recapito/recapito/internal/apperr"
)

// Messages name settings as this package does, such as "Config.MemoryBudget". Config.SettingNames translates that for users.

func (s *Store) translateSettingNames(message string) string {
	if s.config.SettingNames == nil {
		return message
	}
	return s.config.SettingNames.Replace(message)
}

// translatedError has the message of translated, and also matches original.
type translatedError struct{ translated, original error }

func (e translatedError) Error() string   { return e.translated.Error() }
func (e translatedError) Unwrap() []error { return []error{e.translated, e.original} }

// translateSettingNamesInError returns err unchanged if it names no setting.
func (s *Store) translateSettingNamesInError(err error) error {
	if err == nil {
		return nil
	}
	message := s.translateSettingNames(err.Error())
	if message == err.Error() {
		return err
	}
	if appErr, ok := errors.AsType[*apperr.Error](err); ok && appErr.Detail == err.Error() {
		translated := *appErr
		translated.Detail = message
		return translatedError{&translated, err}
	}
	return translatedError{errors.New(message), err}
}
