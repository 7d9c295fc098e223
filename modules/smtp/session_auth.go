package smtp

import (
	"encoding/base64"
	"strings"
)

const mostFailedLogins = 3

// isPrivate reports whether a password may cross this connection.
func (c *session) isPrivate() bool {
	return c.encrypted || c.client.Addr.Addr().IsLoopback() && !c.tlsIs("required")
}

// auth follows RFC 4954, with PLAIN (RFC 4616) and the customary LOGIN.
func (c *session) auth(argument string) {
	mechanism, initial, _ := strings.Cut(argument, " ")
	switch mechanism = strings.ToUpper(mechanism); {
	case !c.users.Any():
		c.mistake("502 5.5.1 Nobody logs in here")
	case !c.isPrivate():
		c.mistake("538 5.7.11 Use STARTTLS first")
	case c.client.Helo == "" || c.client.User != "" || c.mail != nil:
		c.mistake("503 5.5.1 Log in once, after the greeting and before MAIL")
	case mechanism == "PLAIN":
		if response, ok := c.challenge("", initial); ok {
			actAs, rest, _ := strings.Cut(response, "\x00")
			user, password, _ := strings.Cut(rest, "\x00")
			if actAs != "" && actAs != user {
				password = ""
			}
			c.logIn(user, password)
		}
	case mechanism == "LOGIN":
		if user, ok := c.challenge("Username:", initial); ok {
			if password, ok := c.challenge("Password:", ""); ok {
				c.logIn(user, password)
			}
		}
	default:
		c.mistake("504 5.5.4 Use PLAIN or LOGIN")
	}
}

// challenge returns the decoded response: the one given, or else the answer to the prompt.
func (c *session) challenge(prompt, given string) (string, bool) {
	if given == "" {
		c.writeLine("334 " + base64.StdEncoding.EncodeToString([]byte(prompt)))
		var ok bool
		if given, ok = c.readLine(); !ok {
			return "", false
		}
	}
	if given = strings.TrimSpace(given); given == "=" {
		return "", true
	}
	response, err := base64.StdEncoding.DecodeString(given)
	if err != nil {
		c.mistake("501 5.5.2 Login cancelled, or not in base64")
	}
	return string(response), err == nil
}

func (c *session) logIn(user, password string) {
	if c.users.Check(c.draining, user, password) {
		c.client.User = user
		c.writeLine("235 2.7.0 Logged in")
		return
	}
	if err := c.draining.Err(); err != nil {
		c.hangUpOn(err)
		return
	}
	// The name is left out: people type their password there.
	c.log.Warn("login failed", "client", c.client.Addr.Addr())
	c.writeLine("535 5.7.8 Wrong user name or password")
	if c.failedLogins++; c.failedLogins >= mostFailedLogins {
		c.hangUp("421 4.7.0 Too many failed logins")
	}
}
